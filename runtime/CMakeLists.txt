file(GLOB sources CONFIGURE_DEPENDS *.cpp quantise/*.cpp bindings/c/*.cpp)
add_sources(ocellus_objects ${sources})
set_source_files_properties(version.cpp TARGET_DIRECTORY ocellus_objects
                            PROPERTIES COMPILE_DEFINITIONS OCELLUS_VERSION="${PROJECT_VERSION}")

if(OCELLUS_BUILD_TOOLS)
  file(GLOB sources CONFIGURE_DEPENDS import/*.cpp import/detectors/*.cpp bindings/c/import/*.cpp)
  add_sources(ocellus_import_objects ${sources})
endif()
