file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
add_sources(ocellus_media_objects ${sources})

# Pictures.
target_link_libraries(ocellus_media_objects PRIVATE JPEG::JPEG PNG::PNG TIFF::TIFF ${OCELLUS_WEBP_DEMUX} ${OCELLUS_WEBP} ${OCELLUS_STB})

# Videos.
target_include_directories(ocellus_media_objects SYSTEM PUBLIC ${OCELLUS_FFMPEG_HEADERS})
set_source_files_properties(ffmpeg/libraries.cpp TARGET_DIRECTORY ocellus_media_objects
                            PROPERTIES COMPILE_DEFINITIONS OCELLUS_FFMPEG_SUFFIX="${OCELLUS_FFMPEG_SUFFIX}")
# They touch every pixel of a video.
set_source_files_properties(pictures/orientation.cpp sources/tone_map.cpp TARGET_DIRECTORY ocellus_media_objects
                            PROPERTIES COMPILE_OPTIONS "-O2;-fno-math-errno" SKIP_PRECOMPILE_HEADERS ON)

# Drawing.
set(font ${OCELLUS_GENERATED}/built_in_font.cpp)
add_custom_command(
  OUTPUT ${font} VERBATIM
  COMMAND ${CMAKE_COMMAND} -DFONT=${OCELLUS_FONT} -DOUTPUT=${font} -P ${PROJECT_SOURCE_DIR}/cmake/embed_font.cmake
  DEPENDS ${OCELLUS_FONT} ${PROJECT_SOURCE_DIR}/cmake/embed_font.cmake)
add_library(ocellus_font OBJECT ${font})
set_target_properties(ocellus_font PROPERTIES UNITY_BUILD OFF CXX_VISIBILITY_PRESET hidden)
foreach(library ocellus_media ocellus_media_static)
  target_sources(${library} PRIVATE $<TARGET_OBJECTS:ocellus_font>)
endforeach()
target_include_directories(ocellus_media_objects SYSTEM PUBLIC ${FREETYPE_INCLUDE_DIRS} ${Fontconfig_INCLUDE_DIRS}
                           ${OCELLUS_HARFBUZZ_HEADERS} ${OCELLUS_FRIBIDI_HEADERS})
target_link_libraries(ocellus_media_objects PRIVATE Freetype::Freetype ${OCELLUS_HARFBUZZ} ${OCELLUS_FRIBIDI} Fontconfig::Fontconfig)
# Their loops over pixels need the vectoriser.
set_source_files_properties(class_maps/cells.cpp drawing/canvas.cpp drawing/masks.cpp output_pictures.cpp
                            pictures/resampler.cpp pictures/rgb.cpp
                            TARGET_DIRECTORY ocellus_media_objects
                            PROPERTIES COMPILE_OPTIONS "-O2;-ftree-vectorize" SKIP_PRECOMPILE_HEADERS ON)

# Results as JSON.
target_link_libraries(ocellus_media_objects PRIVATE nlohmann_json::nlohmann_json)
