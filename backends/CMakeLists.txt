file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
add_sources(ocellus_objects ${sources})
target_include_directories(ocellus_objects SYSTEM PUBLIC ${OCELLUS_OPENCL_HPP} ${OCELLUS_CEREAL_HEADERS})

# The .cl files become strings in the library. A hash of all that makes a plan keys the cached ones.
file(GLOB_RECURSE planning CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR} *.cl *.cpp *.h
     ${PROJECT_SOURCE_DIR}/graph/*.cpp ${PROJECT_SOURCE_DIR}/graph/*.h ${PROJECT_SOURCE_DIR}/include/*.h)
list(TRANSFORM planning PREPEND ${PROJECT_SOURCE_DIR}/ OUTPUT_VARIABLE paths)
set(embedded ${OCELLUS_GENERATED}/embedded.cpp)
add_custom_command(
  OUTPUT ${embedded} VERBATIM
  COMMAND ${CMAKE_COMMAND} -DROOT=${PROJECT_SOURCE_DIR} "-DSOURCES=${planning}" -DOUTPUT=${embedded}
          -P ${PROJECT_SOURCE_DIR}/cmake/embed.cmake
  DEPENDS ${paths} ${PROJECT_SOURCE_DIR}/cmake/embed.cmake)
add_library(ocellus_embedded OBJECT ${embedded})
target_link_libraries(ocellus_embedded PRIVATE ocellus_internal)
set_target_properties(ocellus_embedded PROPERTIES UNITY_BUILD OFF)
foreach(library ocellus ocellus_static)
  target_sources(${library} PRIVATE $<TARGET_OBJECTS:ocellus_embedded>)
endforeach()
