/* windows_caller LIBRARY MODEL: as a program of another compiler uses ocellus.dll. It doubles four
 * numbers, unloads the library, and exits while a session of its own is still compiling. */
#include <ocellus/c_api.h>
#include <stdio.h>
#include <stdlib.h>
#include <windows.h>

static HMODULE library;

#define CALL(name, ...) \
  if (((__typeof__(&name))(void*)GetProcAddress(library, #name))(__VA_ARGS__) != NULL) exit(1)

int wmain(int argc, wchar_t** argv) {
  char path[1024];
  if (argc != 3) return 2;
  WideCharToMultiByte(CP_UTF8, 0, argv[2], -1, path, sizeof path, NULL, NULL);
  library = LoadLibraryExW(argv[1], NULL, LOAD_WITH_ALTERED_SEARCH_PATH);
  ocellus_model* model;
  ocellus_session* session;
  ocellus_request* request;
  ocellus_outputs* outputs;
  CALL(ocellus_model_load, path, &model);
  CALL(ocellus_session_create, model, NULL, &session);
  CALL(ocellus_request_create, &request);
  const float x[] = {1, 2, 3, 4};
  const int64_t shape[] = {4};
  ocellus_tensor tensor = {.struct_size = sizeof tensor,
                           .type = OCELLUS_F32,
                           .rank = 1,
                           .shape = shape,
                           .data = x,
                           .bytes = sizeof x};
  CALL(ocellus_request_set_input, request, "x", &tensor);
  for (int run = 0; run < 50; ++run) {
    CALL(ocellus_session_run, session, request, &outputs);
    Sleep(10);
  }
  CALL(ocellus_outputs_get, outputs, "y", &tensor);
  for (int i = 0; i < 4; ++i) printf("%g ", ((const float*)tensor.data)[i]);
  FreeLibrary(library);
  Sleep(100);
  return 0;
}
