; Twelve dwords are live at once. One value has no name, and the others have names that markup must not obey.
target triple = "amdgcn-amd-amdhsa"

define amdgpu_kernel void @"=<script>k"(ptr addrspace(1) %data, i32 %index) !dbg !3 {
  %item = call i32 @llvm.amdgcn.workitem.id.x()
  %array = alloca [300 x i32], addrspace(5)
  %slot = getelementptr i32, ptr addrspace(5) %array, i32 %index
  store volatile i32 %item, ptr addrspace(5) %slot
  %1 = load volatile <4 x i32>, ptr addrspace(1) %data, !dbg !5
  %"<i>second" = load volatile <4 x i32>, ptr addrspace(1) %data, !dbg !6
  %third = load volatile <4 x i32>, ptr addrspace(1) %data, !dbg !7
  store volatile <4 x i32> %third, ptr addrspace(1) %data
  store volatile <4 x i32> %"<i>second", ptr addrspace(1) %data
  store volatile <4 x i32> %1, ptr addrspace(1) %data
  ret void
}

!llvm.dbg.cu = !{!0}
!llvm.module.flags = !{!2}
!0 = distinct !DICompileUnit(language: DW_LANG_C99, file: !1, emissionKind: LineTablesOnly)
!1 = !DIFile(filename: "lines.cl", directory: "")
!2 = !{i32 2, !"Debug Info Version", i32 3}
!3 = distinct !DISubprogram(name: "k", file: !1, line: 1, type: !4, spFlags: DISPFlagDefinition, unit: !0)
!4 = !DISubroutineType(types: !{})
!5 = !DILocation(line: 11, scope: !3)
!6 = !DILocation(line: 12, scope: !3)
!7 = !DILocation(line: 13, scope: !3)
