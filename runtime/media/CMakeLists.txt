file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
add_sources(ocellus_media_objects ${sources})

# Pictures.
target_link_libraries(ocellus_media_objects PRIVATE JPEG::JPEG PNG::PNG TIFF::TIFF ${OCELLUS_WEBP_DEMUX} ${OCELLUS_WEBP} ${OCELLUS_STB})

# Videos.

# Drawing.

# Results as JSON.
target_link_libraries(ocellus_media_objects PRIVATE nlohmann_json::nlohmann_json)
