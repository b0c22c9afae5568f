/* detect faces.ocel WIDTH HEIGHT < video.nv12
 * Each frame is read while the device works on the one before. */
#include <ocellus/c_api.h>
#include <stdio.h>
#include <stdlib.h>
#ifdef _WIN32
#include <fcntl.h>
#include <io.h>
#endif

static void check(ocellus_status* status) {
  if (status == NULL) return;
  fprintf(stderr, "%s\n", ocellus_status_message(status));
  ocellus_status_release(status);
  exit(1);
}

static void set_plane(ocellus_request* request, const char* name, const uint8_t* data,
                      int64_t height, int64_t width, int64_t channels, int64_t pitch) {
  const int64_t shape[] = {1, height, width, channels};
  const int64_t strides[] = {0, pitch, channels, 1};
  const ocellus_tensor plane = {.struct_size = sizeof plane,
                                .type = OCELLUS_U8,
                                .rank = 4,
                                .shape = shape,
                                .strides = strides,
                                .data = data,
                                .bytes = height * pitch};
  check(ocellus_request_set_input(request, name, &plane));
}

static void print_boxes(ocellus_pending* pending) {
  ocellus_outputs* outputs;
  ocellus_tensor boxes = {.struct_size = sizeof boxes};
  check(ocellus_pending_wait(pending, &outputs));
  check(ocellus_outputs_get(outputs, "boxes", &boxes));
  for (int64_t i = 0; i < boxes.shape[0]; ++i) {
    const float* box = (const float*)boxes.data + 4 * i;
    printf("face from %.0f, %.0f to %.0f, %.0f\n", box[0], box[1], box[2], box[3]);
  }
  ocellus_outputs_release(outputs);
  ocellus_pending_release(pending);
}

int main(int argc, char** argv) {
#ifdef _WIN32
  _setmode(_fileno(stdin), _O_BINARY);
#endif
  if (argc != 4) return 2;
  const long width = atol(argv[2]), height = atol(argv[3]);
  ocellus_model* model;
  ocellus_session* session;
  ocellus_request* request;
  check(ocellus_model_load(argv[1], &model));
  check(ocellus_session_create(model, NULL, &session));
  check(ocellus_request_create(&request));

  const size_t bytes = width * height * 3 / 2;
  uint8_t* frame = malloc(bytes);
  set_plane(request, "frame_y", frame, height, width, 1, width);
  set_plane(request, "frame_uv", frame + width * height, height / 2, width / 2, 2, width);
  ocellus_pending* earlier = NULL;
  while (fread(frame, bytes, 1, stdin) == 1) {
    ocellus_pending* pending;
    check(ocellus_session_submit(session, request, &pending));
    if (earlier != NULL) print_boxes(earlier);
    earlier = pending;
  }
  if (earlier != NULL) print_boxes(earlier);

  free(frame);
  ocellus_request_release(request);
  ocellus_session_release(session);
  ocellus_model_release(model);
  return 0;
}
