# add_sources_in_batches(TARGET SOURCE...) compiles up to ten files of one folder together. Most of a
# file's time, in the compiler and in clang-tidy, goes on headers that its neighbours read too.
function(add_sources_in_batches target)
  target_sources(${target} PRIVATE ${ARGN})
  set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
  foreach(source IN LISTS ARGN)
    cmake_path(GET source PARENT_PATH folder)
    cmake_path(RELATIVE_PATH folder BASE_DIRECTORY ${PROJECT_SOURCE_DIR})
    string(MAKE_C_IDENTIFIER ${folder} folder)
    list(LENGTH seen_in_${folder} position)
    list(APPEND seen_in_${folder} ${source})
    math(EXPR batch "${position} / 10")
    set_source_files_properties(${source} TARGET_DIRECTORY ${target}
                                PROPERTIES UNITY_GROUP ${folder}_${batch})
  endforeach()
endfunction()
