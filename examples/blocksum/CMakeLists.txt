cmake_minimum_required(VERSION 3.21)
project(blocksum VERSION 1.0 LANGUAGES CXX)
include(GNUInstallDirs)

# One GPU a build, chosen by product name.
set(WITH_GPU Mi50 CACHE STRING "Mi50, Mi100 or Mi250")
set(Mi50 gfx906 16)
set(Mi100 gfx908 32)
set(Mi250 gfx90a 64)
list(GET ${WITH_GPU} 0 PROCESSOR)
list(GET ${WITH_GPU} 1 TILE)
configure_file(blocksum_tuning.h.in blocksum_tuning.h)
configure_file(blocksum.pc.in blocksum.pc @ONLY)

add_library(blocksum STATIC blocksum.cpp)
set_target_properties(blocksum PROPERTIES POSITION_INDEPENDENT_CODE ON)
target_compile_options(blocksum PRIVATE --offload-arch=${PROCESSOR})
target_include_directories(blocksum PRIVATE ${PROJECT_BINARY_DIR} INTERFACE $<INSTALL_INTERFACE:include>)
target_link_libraries(blocksum INTERFACE amdhip64)

install(TARGETS blocksum EXPORT blocksum)
install(EXPORT blocksum FILE blocksum-config.cmake DESTINATION ${CMAKE_INSTALL_LIBDIR}/cmake/blocksum)
install(FILES blocksum.h ${PROJECT_BINARY_DIR}/blocksum_tuning.h TYPE INCLUDE)
install(FILES ${PROJECT_BINARY_DIR}/blocksum.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
