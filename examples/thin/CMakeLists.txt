cmake_minimum_required(VERSION 3.21)
project(doubler LANGUAGES CXX)
include(GNUInstallDirs)

set(GPU_TARGETS gfx906 CACHE STRING "The GPUs to build for")
list(TRANSFORM GPU_TARGETS PREPEND --offload-arch= OUTPUT_VARIABLE OFFLOAD)

add_library(doubler SHARED doubler.cpp)
set_target_properties(doubler PROPERTIES SOVERSION 1)
target_compile_options(doubler PRIVATE ${OFFLOAD})
install(TARGETS doubler LIBRARY NAMELINK_SKIP)
