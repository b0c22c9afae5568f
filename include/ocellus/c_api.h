/* Ocellus for C99, and for the languages that call C. docs/c-api.md has an example.
 *
 * A function that can fail returns a status: NULL on success, and else one that the caller
 * releases. A handle that it would have made is then NULL. Every release function takes NULL, and
 * handles may be released in any order. Text is UTF-8.
 *
 * Zero a structure, and set its `struct_size` to its size. Later versions add fields at the end,
 * and 0 is always a field's default. */
#ifndef OCELLUS_C_API_H
#define OCELLUS_C_API_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct ocellus_status ocellus_status;
typedef struct ocellus_model ocellus_model;
typedef struct ocellus_session ocellus_session;
typedef struct ocellus_request ocellus_request;
typedef struct ocellus_pending ocellus_pending;
typedef struct ocellus_outputs ocellus_outputs;
typedef struct ocellus_pinned ocellus_pinned;

const char* ocellus_version(void);

/* Statuses */

enum {
  OCELLUS_OK,
  OCELLUS_ERROR_IO,            /* A file could not be read or written. */
  OCELLUS_ERROR_INVALID_MODEL, /* The model is damaged or contradicts itself. */
  OCELLUS_ERROR_UNSUPPORTED,   /* The model uses something that Ocellus lacks. */
  OCELLUS_ERROR_INVALID_INPUT, /* A handle, a tensor or an option is wrong. */
  OCELLUS_ERROR_DEVICE,        /* The device is missing, or its driver reported a failure. */
  OCELLUS_ERROR_OUT_OF_MEMORY,
  OCELLUS_ERROR_INTERNAL
};

int32_t ocellus_status_code(const ocellus_status* status);
/* It lasts as long as the status. */
const char* ocellus_status_message(const ocellus_status* status);
void ocellus_status_release(ocellus_status* status);

/* Tensors */

enum {
  OCELLUS_F16 = 1,
  OCELLUS_F32,
  OCELLUS_F64,
  OCELLUS_I8,
  OCELLUS_I16,
  OCELLUS_I32,
  OCELLUS_I64,
  OCELLUS_U8,
  OCELLUS_U16,
  OCELLUS_U32,
  OCELLUS_U64,
  OCELLUS_BOOL
};

/* Elements in memory. A camera's plane with `pitch` bytes to a row has the shape {1, height, width,
 * channels}, and the strides {0, pitch, channels, 1}. */
typedef struct ocellus_tensor {
  size_t struct_size;
  int32_t type;
  int32_t rank;
  const int64_t* shape;
  const int64_t* strides; /* In bytes, and not negative. NULL: dense and row-major. */
  const void* data;
  size_t bytes; /* That can be read from `data` on. */
} ocellus_tensor;

/* An input or an output of a model. What it points to lasts as long as the model's handle. */
typedef struct ocellus_tensor_info {
  size_t struct_size;
  const char* name;
  int32_t type;
  int32_t rank;         /* -1 if only a run tells it. */
  const int64_t* shape; /* With -1 for an open dimension. */
} ocellus_tensor_info;

/* Models. They are immutable, and any thread may use them. */

/* Of an .ocel file. The model keeps its weights when the file is replaced. */
ocellus_status* ocellus_model_load(const char* path, ocellus_model** model);
/* Copies the contents of an .ocel file. */
ocellus_status* ocellus_model_from_bytes(const void* contents, size_t bytes, ocellus_model** model);
ocellus_status* ocellus_model_save(const ocellus_model* model, const char* path);
ocellus_status* ocellus_model_input_count(const ocellus_model* model, size_t* count);
ocellus_status* ocellus_model_output_count(const ocellus_model* model, size_t* count);
ocellus_status* ocellus_model_input(const ocellus_model* model, size_t position,
                                    ocellus_tensor_info* info);
ocellus_status* ocellus_model_output(const ocellus_model* model, size_t position,
                                     ocellus_tensor_info* info);
/* Makes a model in which this input's open dimensions are fixed. It shares the weights. */
ocellus_status* ocellus_model_with_shape(const ocellus_model* model, const char* input,
                                         int32_t rank, const int64_t* shape, ocellus_model** fixed);
void ocellus_model_release(ocellus_model* model);

/* Importing. These two functions are in the library ocellus_import. */

typedef struct ocellus_import_options {
  size_t struct_size;
  const char* weight_folder; /* Searched for the files that a graph description names. */
  const char* signature;     /* Of a TFLite file. */
} ocellus_import_options;

/* Reads an .onnx, .tflite, .json or .ocel file. `options` may be NULL. */
ocellus_status* ocellus_model_import(const char* path, const ocellus_import_options* options,
                                     ocellus_model** model);
/* Copies the contents of an .onnx, .tflite or .ocel file. */
ocellus_status* ocellus_model_import_bytes(const void* contents, size_t bytes,
                                           ocellus_model** model);

/* Sessions. Calls from several threads take turns. The host answers a run until its kernels are
 * compiled, unless the named option "wait_for_device=1" is given. */

enum { OCELLUS_PRECISION_FP32, OCELLUS_PRECISION_FP16, OCELLUS_PRECISION_FP16_FAST };
enum { OCELLUS_SELF_CHECK_AUTOMATIC, OCELLUS_SELF_CHECK_ALWAYS, OCELLUS_SELF_CHECK_NEVER };

/* <ocellus/device.h> describes them at length. */
typedef struct ocellus_session_options {
  size_t struct_size;
  const char* device;    /* "gpu", "cpu", "host", "reference", or a position. NULL: the best. */
  const char* cache_dir; /* NULL: in the user's folder of caches. "": no cache. */
  int32_t precision;
  int32_t self_check;
  double max_launch_ms;
  int64_t cache_limit_bytes;
  int32_t without_chains;
  int32_t has_seed;
  uint64_t seed;
  /* Any option of docs/session-options.md, as in {"max_plans=4", "schedule=gpu", NULL}. These
   * override the fields above. */
  const char* const* named;
} ocellus_session_options;

/* `options` may be NULL. */
ocellus_status* ocellus_session_create(const ocellus_model* model,
                                       const ocellus_session_options* options,
                                       ocellus_session** session);
/* The name lasts as long as the session's handle. */
ocellus_status* ocellus_session_device_name(const ocellus_session* session, const char** name);

/* Totals since the session was created. */
typedef struct ocellus_session_counters {
  size_t struct_size;
  int64_t programs_compiled; /* 0 if the cache has served every run. */
  int64_t programs_loaded;
  int64_t host_runs;
  int64_t device_runs;
} ocellus_session_counters;

ocellus_status* ocellus_session_get_counters(const ocellus_session* session,
                                             ocellus_session_counters* counters);
/* Compiles ahead of the first run, for a model whose inputs have fixed shapes. */
ocellus_status* ocellus_session_prepare(ocellus_session* session);
/* From now on `output` stays on the device, and is `input` of the next run. */
ocellus_status* ocellus_session_feed_back(ocellus_session* session, const char* output,
                                          const char* input);
/* Puts back the first values of a TFLite file's variables, and of its LSTMs' state. */
ocellus_status* ocellus_session_reset_state(ocellus_session* session);
void ocellus_session_release(ocellus_session* session);

/* Host memory that the device reads directly, which saves a copy on a discrete GPU. */
ocellus_status* ocellus_pinned_allocate(ocellus_session* session, size_t bytes,
                                        ocellus_pinned** pinned, void** data);
void ocellus_pinned_release(ocellus_pinned* pinned);

/* Runs. A request names the memory for a run, and can be used for any number of them. */

ocellus_status* ocellus_request_create(ocellus_request** request);
/* Copies the description, and not the elements. It replaces any earlier input of that name. */
ocellus_status* ocellus_request_set_input(ocellus_request* request, const char* name,
                                          const ocellus_tensor* tensor);
/* Has an output written to the caller's memory, which must hold it at its largest. */
ocellus_status* ocellus_request_set_destination(ocellus_request* request, const char* name,
                                                void* data, size_t bytes);
void ocellus_request_release(ocellus_request* request);

ocellus_status* ocellus_session_run(ocellus_session* session, const ocellus_request* request,
                                    ocellus_outputs** outputs);
/* Starts a run and returns. Runs end in order. An input in ordinary memory has been read on return.
 * A pinned one, and a destination, must stay as they are until the run has been waited for. */
ocellus_status* ocellus_session_submit(ocellus_session* session, const ocellus_request* request,
                                       ocellus_pending** pending);
/* Waits for the results. It can be called once. */
ocellus_status* ocellus_pending_wait(ocellus_pending* pending, ocellus_outputs** outputs);
/* Waits too, if that is still to do. */
void ocellus_pending_release(ocellus_pending* pending);

/* The elements are dense, and last as long as `outputs`, unless they lie in a destination. */
ocellus_status* ocellus_outputs_get(const ocellus_outputs* outputs, const char* name,
                                    ocellus_tensor* tensor);
enum { OCELLUS_TIER_HOST, OCELLUS_TIER_DEVICE };
/* Which of those has answered the run. */
ocellus_status* ocellus_outputs_tier(const ocellus_outputs* outputs, int32_t* tier);
void ocellus_outputs_release(ocellus_outputs* outputs);

#ifdef __cplusplus
}
#endif
#endif
