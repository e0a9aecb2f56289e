# DBCSR's CMake file uses this package's target, and does not look for it.
find_package(OpenCL REQUIRED)
