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

  set(exports ${PROJECT_SOURCE_DIR}/cmake/${name}.map)
  target_compile_features(${name} INTERFACE cxx_std_20)
  # The thread pool's workers and a driver's threads outlive a dlclose, so the library stays mapped.
  target_link_options(${name} PRIVATE LINKER:--version-script=${exports} LINKER:--as-needed LINKER:-z,nodelete)
  if(NOT OCELLUS_SANITISERS)
    target_link_options(${name} PRIVATE LINKER:--no-undefined)
  endif()
  # Structures may grow, so each minor version has its own name.
  set_target_properties(${name} PROPERTIES
    VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR}
    LINK_DEPENDS ${exports} INSTALL_RPATH $ORIGIN)
  if(NOT SKBUILD)
    install(TARGETS ${name} EXPORT ocellus INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
  endif()
endfunction()
