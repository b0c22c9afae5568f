# add_ocellus_library(NAME [OBJECT_LIBRARY...])
#
# NAME_objects takes the sources. They are linked twice: NAME is the shared library, which exports
# only what cmake/NAME.map lists; NAME_static is for the tools and the tests, which use the rest too.
function(add_ocellus_library name)
  add_library(${name}_objects OBJECT)
  add_library(${name}_static STATIC)
  add_library(${name} SHARED)
  target_link_libraries(${name}_objects PUBLIC ocellus_internal)
  compile_as_cold(${name}_objects)
  target_link_libraries(${name}_static PUBLIC ${ARGN} ${name}_objects)
  target_link_libraries(${name} PRIVATE ${ARGN} ${name}_objects)
  target_include_directories(${name} INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)

  target_compile_features(${name} INTERFACE cxx_std_20)
  export_only(${name} ${PROJECT_SOURCE_DIR}/cmake/${name}.map)
  target_link_options(${name} PRIVATE LINKER:--as-needed)
  if(NOT OCELLUS_SANITISERS)
    target_link_options(${name} PRIVATE LINKER:--no-undefined)
  endif()
  # Structures may grow, so each minor version has its own name.
  set_target_properties(${name} PROPERTIES
    VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR} INSTALL_RPATH $ORIGIN)
  if(NOT SKBUILD)
    install(TARGETS ${name} EXPORT ocellus INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
  endif()
endfunction()
