// Two operations that LLVM's C API can adjust only through process-wide options. shim.rs declares them.

#include <llvm-c/Core.h>
#include <llvm-c/TargetMachine.h>
#include <llvm/Analysis/ValueTracking.h>
#include <llvm/AsmParser/LLParser.h>
#include <llvm/Bitcode/BitcodeReader.h>
#include <llvm/IR/AutoUpgrade.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/Module.h>
#include <llvm/IR/Operator.h>
#include <llvm/Passes/PassBuilder.h>
#include <llvm/Passes/StandardInstrumentations.h>
#include <llvm/Support/SourceMgr.h>
#include <llvm/Transforms/IPO/SCCP.h>

using namespace llvm;

namespace {

// Removes the operands of the named metadata `name` from `module` while this object lives.
class HiddenMetadata {
  Module &module;
  StringRef name;
  SmallVector<TrackingMDNodeRef> operands;

public:
  HiddenMetadata(Module &module, StringRef name) : module(module), name(name) {
    if (NamedMDNode *node = module.getNamedMetadata(name)) {
      for (MDNode *operand : node->operands())
        operands.emplace_back(operand);
      node->clearOperands();
    }
  }

  ~HiddenMetadata() {
    for (MDNode *operand : operands)
      module.getOrInsertNamedMetadata(name)->addOperand(operand);
  }
};

// Returns whether `value` is a flat `getelementptr` that may leave an object in LDS or private memory.
bool mayLeaveSegmentObject(const Value *value) {
  constexpr unsigned FlatAddressSpace = 0;
  const auto *gep = dyn_cast<GEPOperator>(value);
  if (!gep || gep->isInBounds() || gep->getPointerAddressSpace() != FlatAddressSpace)
    return false;
  SmallVector<const Value *> objects;
  getUnderlyingObjects(gep, objects, /*LI=*/nullptr, /*MaxLookup=*/0);
  return any_of(objects, [](const Value *object) {
    constexpr unsigned LdsAddressSpace = 3, PrivateAddressSpace = 5;
    return is_contained({LdsAddressSpace, PrivateAddressSpace}, object->getType()->getPointerAddressSpace());
  });
}

// InferAddressSpaces computes a flat pointer in its segment's 32 bits, which wrap if the pointer leaves an object at
// address 0. Returns whether `function` has no such pointer.
bool canInferAddressSpaces(const Function &function) {
  return none_of(instructions(function), [](const Instruction &instruction) {
    return any_of(instruction.operand_values(), mayLeaveSegmentObject);
  });
}

// Finishes reading `module`, whose function bodies are already materialized.
//
// `materializeAll` ends with `UpgradeDebugInfo`, which has no switch. If the module has a "Debug Info Version" flag it
// runs the verifier and aborts on an error, and otherwise it strips all debug information. So the flags, the compile
// units and the functions are hidden during the call. Only the debug information of global variables is lost.
Error finishMaterialization(Module &module) {
  HiddenMetadata flags(module, "llvm.module.flags"), compileUnits(module, "llvm.dbg.cu");
  Module temporaryModule("", module.getContext());
  temporaryModule.setDataLayout(module.getDataLayout());
  temporaryModule.getFunctionList().splice(temporaryModule.end(), module.getFunctionList());
  Error error = module.materializeAll();
  module.getFunctionList().splice(module.begin(), temporaryModule.getFunctionList());
  return error;
}

Expected<std::unique_ptr<Module>> parseBitcode(MemoryBufferRef buffer, LLVMContext &context) {
  std::unique_ptr<Module> module;
  if (Error error = getLazyBitcodeModule(buffer, context).moveInto(module))
    return error;
  for (Function &function : *module)
    if (Error error = function.materialize())
      return error;
  if (Error error = finishMaterialization(*module))
    return error;
  UpgradeModuleFlags(*module);
  return module;
}

std::unique_ptr<Module> parseText(MemoryBufferRef buffer, LLVMContext &context, SMDiagnostic &diagnostic) {
  auto module = std::make_unique<Module>(buffer.getBufferIdentifier(), context);
  SourceMgr sources;
  sources.AddNewSourceBuffer(MemoryBuffer::getMemBuffer(buffer), SMLoc());
  if (LLParser(buffer.getBuffer(), sources, diagnostic, module.get(), nullptr, context).Run(/*UpgradeDebugInfo=*/false))
    return nullptr;
  return module;
}

} // namespace

// Like `LLVMParseIRInContext2`, but neither verifies the module nor strips its line information. Returns null and sets
// `message` on failure. For text, `data[size]` must be NUL.
extern "C" LLVMModuleRef gcnc_parse_module(LLVMContextRef context, const unsigned char *data, size_t size,
                                           const char *name, char **message) {
  MemoryBufferRef buffer(StringRef(reinterpret_cast<const char *>(data), size), name);
  std::unique_ptr<Module> module;
  SMDiagnostic diagnostic;
  if (size < 4 || !isBitcode(data, data + size))
    module = parseText(buffer, *unwrap(context), diagnostic);
  else if (Error error = parseBitcode(buffer, *unwrap(context)).moveInto(module))
    diagnostic = SMDiagnostic(name, SourceMgr::DK_Error, toString(std::move(error)));
  if (!module) {
    std::string text;
    raw_string_ostream stream(text);
    diagnostic.print(nullptr, stream, /*ShowColors=*/false, /*ShowKindLabel=*/false);
    *message = LLVMCreateMessage(text.c_str());
  }
  return wrap(module.release());
}

// Like `LLVMRunPasses`, but IPSCCP specializes no function: to specialize a recursive one, LLVM 22 passes it the
// address of a global variable where a private pointer belongs. InferAddressSpaces is skipped where it is unsound.
// Returns an error message, or null.
extern "C" char *gcnc_run_passes(LLVMModuleRef moduleRef, LLVMTargetMachineRef machine, const char *pipeline) {
  Module &module = *unwrap(moduleRef);
  PassInstrumentationCallbacks callbacks;
  PassBuilder builder(reinterpret_cast<TargetMachine *>(machine), PipelineTuningOptions(), std::nullopt, &callbacks);
  LoopAnalysisManager loopAnalyses;
  FunctionAnalysisManager functionAnalyses;
  CGSCCAnalysisManager sccAnalyses;
  ModuleAnalysisManager moduleAnalyses;
  builder.registerLoopAnalyses(loopAnalyses);
  builder.registerFunctionAnalyses(functionAnalyses);
  builder.registerCGSCCAnalyses(sccAnalyses);
  builder.registerModuleAnalyses(moduleAnalyses);
  builder.crossRegisterProxies(loopAnalyses, functionAnalyses, sccAnalyses, moduleAnalyses);

  OptNoneInstrumentation optNone(/*DebugLogging=*/false);
  optNone.registerCallbacks(callbacks);
  // The default pipelines take no parameter for IPSCCP, so a configured instance runs instead of the default one.
  callbacks.registerShouldRunOptionalPassCallback([&](StringRef passName, Any unit) {
    if (passName == "InferAddressSpacesPass")
      return canInferAddressSpaces(*any_cast<const Function *>(unit));
    if (passName != "IPSCCPPass")
      return true;
    moduleAnalyses.invalidate(module, IPSCCPPass(IPSCCPOptions(/*AllowFuncSpec=*/false)).run(module, moduleAnalyses));
    return false;
  });

  ModulePassManager passes;
  if (Error error = builder.parsePassPipeline(passes, pipeline))
    return LLVMCreateMessage(toString(std::move(error)).c_str());
  passes.run(module, moduleAnalyses);
  return nullptr;
}
