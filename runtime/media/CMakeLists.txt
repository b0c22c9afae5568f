file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
add_sources(ocellus_media_objects ${sources})

# Pictures.
target_link_libraries(ocellus_media_objects PRIVATE JPEG::JPEG PNG::PNG TIFF::TIFF ${OCELLUS_WEBP_DEMUX} ${OCELLUS_WEBP} ${OCELLUS_STB})

# Videos.
target_include_directories(ocellus_media_objects SYSTEM PUBLIC ${OCELLUS_FFMPEG_HEADERS})
target_link_libraries(ocellus_media_objects PRIVATE ${CMAKE_DL_LIBS})
set_source_files_properties(ffmpeg/libraries.cpp TARGET_DIRECTORY ocellus_media_objects
                            PROPERTIES COMPILE_DEFINITIONS OCELLUS_FFMPEG_SUFFIX="${OCELLUS_FFMPEG_SUFFIX}")
# They touch every pixel of a video.
set_source_files_properties(pictures/orientation.cpp sources/tone_map.cpp TARGET_DIRECTORY ocellus_media_objects
                            PROPERTIES COMPILE_OPTIONS "-O2;-fno-math-errno" SKIP_PRECOMPILE_HEADERS ON)

# Drawing.

# Results as JSON.
target_link_libraries(ocellus_media_objects PRIVATE nlohmann_json::nlohmann_json)
