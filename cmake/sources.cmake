# add_sources(TARGET SOURCE...). Each file is compiled by itself, so none can change what another
# compiles to. With -DCMAKE_UNITY_BUILD=ON the files of a folder are compiled together, which takes
# half the time from clean; tools/check_layout.py keeps their local names apart for that.
function(add_sources target)
  target_sources(${target} PRIVATE ${ARGN})
  set_target_properties(${target} PROPERTIES UNITY_BUILD_MODE GROUP)
  foreach(source IN LISTS ARGN)
    cmake_path(GET source PARENT_PATH folder)
    cmake_path(RELATIVE_PATH folder BASE_DIRECTORY ${PROJECT_SOURCE_DIR})
    string(MAKE_C_IDENTIFIER ${folder} batch)
    set_source_files_properties(${source} TARGET_DIRECTORY ${target} PROPERTIES UNITY_GROUP ${batch})
  endforeach()
endfunction()
