set(out ${OCELLUS_GENERATED}/schemas)
file(MAKE_DIRECTORY ${out})

foreach(schema model tflite)
  add_custom_command(
    OUTPUT ${out}/${schema}_generated.h
    COMMAND ${FLATC} --cpp --scoped-enums -o ${out} ${CMAKE_CURRENT_SOURCE_DIR}/${schema}.fbs
    DEPENDS ${schema}.fbs)
  add_custom_target(ocellus_${schema}_schema DEPENDS ${out}/${schema}_generated.h)
endforeach()
add_dependencies(ocellus_objects ocellus_model_schema)

if(OCELLUS_BUILD_TOOLS)
  add_custom_command(
    OUTPUT ${out}/onnx.pb.h ${out}/onnx.pb.cc
    COMMAND protobuf::protoc --cpp_out=${OCELLUS_GENERATED} -I ${PROJECT_SOURCE_DIR}
            ${CMAKE_CURRENT_SOURCE_DIR}/onnx.proto
    DEPENDS onnx.proto)
  add_library(ocellus_onnx_schema STATIC ${out}/onnx.pb.cc)
  target_include_directories(ocellus_onnx_schema SYSTEM PUBLIC ${OCELLUS_GENERATED})
  target_link_libraries(ocellus_onnx_schema PUBLIC protobuf::libprotobuf-lite)
endif()
