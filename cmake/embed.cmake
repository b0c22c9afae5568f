# A script: writes OUTPUT, which defines what backends/opencl/driver/embedded.h declares, from the
# SOURCES under ROOT.
set(hashes "")
set(files "")
foreach(source IN LISTS SOURCES)
  file(SHA256 ${ROOT}/${source} hash)
  string(APPEND hashes ${hash})
  if(source MATCHES "^backends/opencl/(.*\\.cl)$")
    file(READ ${ROOT}/${source} text)
    string(APPEND files "  if (path == \"${CMAKE_MATCH_1}\") return R\"cl(${text})cl\";\n")
  endif()
endforeach()
string(SHA256 hash "${hashes}")
file(WRITE ${OUTPUT} "#include <stdexcept>
#include <string>

#include \"backends/opencl/driver/embedded.h\"

std::string_view ocellus::opencl::build_hash() { return \"${hash}\"; }

std::string_view ocellus::opencl::embedded_file(std::string_view path) {
${files}  throw std::logic_error(std::string(path) + \" is not embedded\");
}
")
