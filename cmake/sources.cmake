# How the sources are compiled, which decides how long a build takes.

# The files of a folder are compiled as one batch, so that the templates which they share are
# instantiated once. The batch of a folder in batches.txt takes in the folders below it.
# tools/check_layout.py keeps the local names of a batch apart.
file(STRINGS ${CMAKE_CURRENT_LIST_DIR}/batches.txt OCELLUS_BATCHES)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${CMAKE_CURRENT_LIST_DIR}/batches.txt)
list(SORT OCELLUS_BATCHES ORDER DESCENDING)
if(NOT DEFINED CMAKE_UNITY_BUILD)
  set(CMAKE_UNITY_BUILD ON)
endif()

# Paths are hashed relative to the checkout, so that the build folders in it, pip's too, share objects.
find_program(OCELLUS_CCACHE ccache)
if(PROJECT_IS_TOP_LEVEL AND OCELLUS_CCACHE AND NOT DEFINED CMAKE_CXX_COMPILER_LAUNCHER)
  set(CMAKE_CXX_COMPILER_LAUNCHER ${CMAKE_COMMAND} -E env CCACHE_BASEDIR=${PROJECT_SOURCE_DIR}
      CCACHE_DEPEND=1 CCACHE_SLOPPINESS=pch_defines,time_macros,locale)
  # The locale and the compiler's name would be hashed too. Python sets the one, and pip reaches g++
  # through another link than CMake does.
  file(REAL_PATH ${CMAKE_CXX_COMPILER} compiler)
  if(compiler MATCHES "g\\+\\+[^/]*$")
    list(APPEND CMAKE_CXX_COMPILER_LAUNCHER CCACHE_COMPILER=${compiler})
  endif()
  list(APPEND CMAKE_CXX_COMPILER_LAUNCHER ${OCELLUS_CCACHE})
endif()

set(OCELLUS_COMMON_HEADERS algorithm array atomic charconv chrono cmath filesystem functional future map
    memory mutex numeric optional random set span sstream string thread unordered_map variant vector fmt/format.h)
list(TRANSFORM OCELLUS_COMMON_HEADERS REPLACE ".+" "<\\0>")

# add_sources(TARGET SOURCE...)
function(add_sources target)
  target_sources(${target} PRIVATE ${ARGN})
  set_target_properties(${target} PROPERTIES UNITY_BUILD_MODE GROUP)
  foreach(source IN LISTS ARGN)
    cmake_path(GET source PARENT_PATH folder)
    cmake_path(RELATIVE_PATH folder BASE_DIRECTORY ${PROJECT_SOURCE_DIR})
    foreach(outer IN LISTS OCELLUS_BATCHES)
      if("${folder}/" MATCHES "^${outer}/")
        set(folder ${outer})
        break()
      endif()
    endforeach()
    string(MAKE_C_IDENTIFIER ${folder} batch)
    set_source_files_properties(${source} TARGET_DIRECTORY ${target} PROPERTIES UNITY_GROUP ${batch})
  endforeach()
endfunction()

# compile_as_cold(TARGET...): for code in which neither a run nor a start spends its time. It takes a third
# less time to compile, and shares one set of precompiled headers.
function(compile_as_cold)
  foreach(target IN LISTS ARGN)
    target_compile_options(${target} PRIVATE $<$<CONFIG:Release>:-O1>)
    if(target STREQUAL ocellus_objects)
      target_precompile_headers(${target} PRIVATE ${OCELLUS_COMMON_HEADERS})
    else()
      target_precompile_headers(${target} REUSE_FROM ocellus_objects)
    endif()
  endforeach()
endfunction()
