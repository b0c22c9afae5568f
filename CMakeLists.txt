cmake_minimum_required(VERSION 3.22)
project(ocellus VERSION 0.1.0 LANGUAGES C CXX)

option(OCELLUS_BUILD_TOOLS "Build the importers, run-model and convert-model" ON)
option(OCELLUS_BUILD_TESTS "Build the tests (needs the tools)" ${PROJECT_IS_TOP_LEVEL})
option(OCELLUS_WARNINGS_AS_ERRORS "Stop at a compiler warning" OFF)

if(PROJECT_IS_TOP_LEVEL)
  if(NOT CMAKE_BUILD_TYPE)
    set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
  endif()
  set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG")
  set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
  set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
endif()
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)

find_package(fmt REQUIRED)
find_package(spdlog REQUIRED)
find_package(OpenCL REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(xxhash REQUIRED IMPORTED_TARGET libxxhash)

set(OCELLUS_GENERATED ${PROJECT_BINARY_DIR}/generated)

# What every part is compiled with, and no user's code.
add_library(ocellus_internal INTERFACE)
target_include_directories(ocellus_internal INTERFACE ${PROJECT_SOURCE_DIR})
target_include_directories(ocellus_internal SYSTEM INTERFACE ${OCELLUS_GENERATED})
target_link_libraries(ocellus_internal INTERFACE fmt::fmt)
# The evaluator must round as the kernels do, so no product is contracted into a sum.
target_compile_options(ocellus_internal INTERFACE
  -Wall -Wextra -Wno-missing-field-initializers -ffp-contract=off -fno-semantic-interposition
  $<$<BOOL:${OCELLUS_WARNINGS_AS_ERRORS}>:-Werror>)

add_library(ocellus)
add_library(ocellus::ocellus ALIAS ocellus)
target_compile_features(ocellus PUBLIC cxx_std_20)
target_link_libraries(ocellus PRIVATE ocellus_internal)

add_subdirectory(schemas)
add_subdirectory(graph)
add_subdirectory(backends)
add_subdirectory(runtime)
if(OCELLUS_BUILD_TOOLS)
  add_subdirectory(tools)
  if(OCELLUS_BUILD_TESTS)
    enable_testing()
    add_subdirectory(tests)
  endif()
endif()
