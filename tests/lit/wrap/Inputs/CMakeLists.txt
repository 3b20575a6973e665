# Debian's CMake does not find Debian's HIP package for the HIP language, so HIP is compiled as CXX, as hip::device does.
cmake_minimum_required(VERSION 3.21)
project(wrapped C CXX)

set(HIP_FLAGS --offload-arch=gfx900 -nogpulib)
set_source_files_properties(kernel.hip transform.hip PROPERTIES LANGUAGE CXX)
add_compile_options("$<$<COMPILE_LANGUAGE:CXX>:-xhip;${HIP_FLAGS};-nogpuinc;-include;minimal-hip.h>")
include_directories(.)

add_executable(host_only main.c)

add_executable(separate main.c kernel.hip)
target_link_options(separate PRIVATE --hip-link)

add_executable(relocatable main.c kernel.hip transform.hip)
target_compile_definitions(relocatable PRIVATE EXTERNAL_TRANSFORM)
target_compile_options(relocatable PRIVATE $<$<COMPILE_LANGUAGE:CXX>:-fgpu-rdc>)
target_link_options(relocatable PRIVATE --hip-link -fgpu-rdc ${HIP_FLAGS})
