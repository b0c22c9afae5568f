cmake_minimum_required(VERSION 3.22)
project(ocellus VERSION 0.1.0 LANGUAGES C CXX
        DESCRIPTION "Runs neural networks, and the camera work around them, on any OpenCL device")

option(OCELLUS_BUILD_TOOLS "Build the importers, run-model and convert-model" ON)
option(OCELLUS_BUILD_TESTS "Build the tests (needs the tools)" ${PROJECT_IS_TOP_LEVEL})
option(OCELLUS_BUILD_PYTHON "Build the Python module (needs the tools, and nanobind)" OFF)
option(OCELLUS_BUILD_FUZZERS "Build all with sanitisers, and the fuzzers (needs Clang)" OFF)
option(OCELLUS_WARNINGS_AS_ERRORS "Stop at a compiler warning" OFF)
set(OCELLUS_SANITISERS "" CACHE STRING "Build all with these, as -fsanitize= lists them")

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

include(GNUInstallDirs)
include(cmake/system.cmake)
include(cmake/sources.cmake)
include(cmake/dependencies.cmake)
include(cmake/libraries.cmake)

if(OCELLUS_BUILD_FUZZERS)
  set(OCELLUS_SANITISERS address,undefined)
  add_compile_options(-fsanitize=fuzzer-no-link)
endif()
if(OCELLUS_SANITISERS)
  add_compile_options(-g1 -fsanitize=${OCELLUS_SANITISERS} -fno-sanitize-recover=all)
  add_link_options(-fsanitize=${OCELLUS_SANITISERS})
endif()

set(OCELLUS_GENERATED ${PROJECT_BINARY_DIR}/generated)

# What every part is compiled with, and no user's code.
add_library(ocellus_internal INTERFACE)
target_include_directories(ocellus_internal INTERFACE ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/include)
target_include_directories(ocellus_internal SYSTEM INTERFACE ${OCELLUS_GENERATED})
target_link_libraries(ocellus_internal INTERFACE fmt::fmt)
# The evaluator must round as the kernels do, so no product is contracted into a sum.
target_compile_options(ocellus_internal INTERFACE
  -Wall -Wextra -Wno-missing-field-initializers -ffp-contract=off -fno-semantic-interposition
  # At -O1 GCC cannot tell that an optional has been checked.
  $<$<CXX_COMPILER_ID:GNU>:-Wno-maybe-uninitialized>
  # libstdc++ 12's stable_sort calls a function that it deprecates, which Clang then reports.
  $<$<CXX_COMPILER_ID:Clang>:-Wno-deprecated-declarations>
  $<$<BOOL:${OCELLUS_WARNINGS_AS_ERRORS}>:-Werror>)

# What a run or a start spends its time in. It is linked first, so that its copy of a template is kept.
add_library(ocellus_hot_objects OBJECT)
target_link_libraries(ocellus_hot_objects PUBLIC ocellus_internal)
target_precompile_headers(ocellus_hot_objects PRIVATE ${OCELLUS_COMMON_HEADERS})

add_ocellus_library(ocellus ocellus_hot_objects)
add_library(ocellus::ocellus ALIAS ocellus)
if(OCELLUS_BUILD_TOOLS)
  add_ocellus_library(ocellus_import)
  add_library(ocellus::import ALIAS ocellus_import)
  set_target_properties(ocellus_import PROPERTIES EXPORT_NAME import)
  # Each takes the graph's code from the runtime, so that a process has one copy of its state.
  target_link_libraries(ocellus_import_static PUBLIC ocellus_static)
  target_link_libraries(ocellus_import PUBLIC ocellus)
  add_ocellus_library(ocellus_media)
  add_library(ocellus::media ALIAS ocellus_media)
  set_target_properties(ocellus_media PROPERTIES EXPORT_NAME media)
  target_link_libraries(ocellus_media_static PUBLIC ocellus_import_static)
  target_link_libraries(ocellus_media PUBLIC ocellus_import)
endif()

add_subdirectory(schemas)
add_subdirectory(graph)
add_subdirectory(backends)
add_subdirectory(runtime)
find_path(OCELLUS_ONNXRUNTIME_HEADERS onnxruntime_ep_c_api.h PATH_SUFFIXES onnxruntime onnxruntime/core/session
          HINTS ${PROJECT_SOURCE_DIR}/build-conda/onnxruntime/include
          DOC "The headers of ONNX Runtime 1.23 or later, with which its execution provider is built")
if(OCELLUS_ONNXRUNTIME_HEADERS)
  add_subdirectory(runtime/bindings/onnxruntime)
endif()
if(OCELLUS_BUILD_TOOLS)
  add_subdirectory(tools)
  if(OCELLUS_BUILD_PYTHON)
    add_subdirectory(runtime/bindings/python)
  endif()
  if(OCELLUS_BUILD_FUZZERS)
    add_subdirectory(tests/fuzz)
  endif()
  if(OCELLUS_BUILD_TESTS)
    enable_testing()
    add_subdirectory(tests)
  endif()
endif()
include(cmake/notices.cmake)
if(NOT SKBUILD)
  include(cmake/packages.cmake)
endif()
