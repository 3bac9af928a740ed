/* Hone's C interface: load a model, and run it.
 *
 * A call that can fail returns a status, and leaves a message for hone_last_error(). No call throws. A model may be
 * shared by any number of threads; an engine serves one thread at a time. */
#pragma once

/* NOLINTBEGIN(modernize-*): this is C. */
#include <stddef.h>
#include <stdint.h>

#include "hone/export.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef enum HoneStatus { HONE_OK = 0, HONE_ERROR = 1, HONE_CANCELLED = 2, HONE_OUT_OF_MEMORY = 3 } HoneStatus;

/* Numbered as in TFLite files, whose other types keep their numbers too. */
typedef int32_t HoneType;
enum {
  HONE_FLOAT32 = 0,
  HONE_FLOAT16 = 1,
  HONE_INT32 = 2,
  HONE_UINT8 = 3,
  HONE_INT64 = 4,
  HONE_BOOL = 6,
  HONE_INT16 = 7,
  HONE_INT8 = 9
};

typedef int32_t HonePrecision;
enum { HONE_PRECISION_EXACT = 0, HONE_PRECISION_FAST = 1 };

enum { HONE_MAX_RANK = 8 };

typedef struct HoneShape {
  int32_t rank;
  int32_t sizes[HONE_MAX_RANK];
} HoneShape;

/* Its pointers hold until the engine is resized or freed, or the tensor is bound. */
typedef struct HoneTensor {
  const char* name;
  HoneType type;
  HoneShape shape;
  /* real = scale * (stored - zero_point). There are 0, 1, or one for each index of the axis. */
  size_t scale_count;
  const float* scales;
  const int64_t* zero_points;
  int32_t quantized_axis;
  /* If this is not 0, the shape and the buffer hold only until the next run. */
  int32_t size_depends_on_data;
  /* Valid before the first run. Write only to an input's. */
  void* data;
  size_t bytes;
} HoneTensor;

typedef struct HoneModel HoneModel;
typedef struct HoneOptions HoneOptions;
typedef struct HoneEngine HoneEngine;

/* The message of the calling thread's last failure. It holds until that thread's next one. */
HONE_API const char* hone_last_error(void);

HONE_API HoneStatus hone_model_load(const char* path, HoneModel** model);
/* The bytes are copied. */
HONE_API HoneStatus hone_model_load_memory(const void* file, size_t bytes, HoneModel** model);
/* Engines keep what they need of their model. Freeing NULL does nothing, here and below. */
HONE_API void hone_model_free(HoneModel* model);

/* One node of a custom operator. An input that is left out has no name. */
typedef struct HoneCustomCall {
  void* user_data;
  const void* options;
  size_t option_bytes;
  const HoneTensor* inputs;
  size_t input_count;
  const HoneTensor* outputs;
  size_t output_count;
} HoneCustomCall;
/* These return NULL, or a message that ends the call with HONE_ERROR. The first sees no data. */
typedef const char* (*HoneCustomShapes)(const HoneCustomCall* call, HoneShape* output_shapes);
typedef const char* (*HoneCustomRun)(const HoneCustomCall* call);

HONE_API HoneStatus hone_options_new(HoneOptions** options);
HONE_API void hone_options_free(HoneOptions* options);
/* Backends in order of preference, such as "opencl,cpu". The default is "cpu". */
HONE_API HoneStatus hone_options_set_backend(HoneOptions* options, const char* backend);
/* Ties nodes to a backend of the list, or keeps them from it. `nodes` is the name of a node's output, an operator such
 * as "SOFTMAX", or "#12" for that node of the first graph. */
HONE_API HoneStatus hone_options_pin(HoneOptions* options, const char* backend, const char* nodes);
HONE_API HoneStatus hone_options_exclude(HoneOptions* options, const char* backend, const char* nodes);
/* Hears of a backend that is missing or has failed, while later ones do its work. By default, standard error does. */
typedef void (*HoneWarningHandler)(const char* message, void* user_data);
HONE_API HoneStatus hone_options_set_warning_handler(HoneOptions* options, HoneWarningHandler handler, void* user_data);
/* 1 by default; 0 means one for each core. */
HONE_API HoneStatus hone_options_set_threads(HoneOptions* options, int32_t threads);
/* Exact by default. Fast lets floats be rounded to 16 bits, where that is faster. */
HONE_API HoneStatus hone_options_set_precision(HoneOptions* options, HonePrecision precision);
/* Packed weights are kept in this folder from one process to the next. */
HONE_API HoneStatus hone_options_set_cache_folder(HoneOptions* options, const char* folder);
HONE_API HoneStatus hone_options_set_signature(HoneOptions* options, const char* key);
/* Starts the engine with these shapes, one for each input. */
HONE_API HoneStatus hone_options_set_input_shapes(HoneOptions* options, const HoneShape* shapes, size_t count);
/* Makes an inner tensor an output, after the model's own. */
HONE_API HoneStatus hone_options_add_output(HoneOptions* options, const char* tensor_name);
/* The output is that input of the next run, and is updated in place where the model only adds to it. */
HONE_API HoneStatus hone_options_add_state(HoneOptions* options, const char* output, const char* input);
/* If `shapes` is NULL, the outputs have the shapes in the file. */
HONE_API HoneStatus hone_options_add_custom_operator(HoneOptions* options, const char* name, HoneCustomShapes shapes,
                                                     HoneCustomRun run, void* user_data);

/* `options` may be NULL, and may be freed afterwards. */
HONE_API HoneStatus hone_engine_new(const HoneModel* model, const HoneOptions* options, HoneEngine** engine);
HONE_API void hone_engine_free(HoneEngine* engine);

HONE_API size_t hone_engine_input_count(const HoneEngine* engine);
HONE_API size_t hone_engine_output_count(const HoneEngine* engine);
HONE_API HoneStatus hone_engine_input(HoneEngine* engine, size_t position, HoneTensor* tensor);
HONE_API HoneStatus hone_engine_output(HoneEngine* engine, size_t position, HoneTensor* tensor);
HONE_API HoneStatus hone_engine_input_by_name(HoneEngine* engine, const char* name, HoneTensor* tensor);
HONE_API HoneStatus hone_engine_output_by_name(HoneEngine* engine, const char* name, HoneTensor* tensor);

/* Makes the caller's memory the buffer, until a resize. It must have the tensor's size, be aligned for its type,
 * overlap no other buffer, and outlive the runs. */
HONE_API HoneStatus hone_engine_bind_input(HoneEngine* engine, size_t position, void* data, size_t bytes);
HONE_API HoneStatus hone_engine_bind_output(HoneEngine* engine, size_t position, void* data, size_t bytes);

/* One shape for each input. If it fails, the engine stays as it was. */
HONE_API HoneStatus hone_engine_resize(HoneEngine* engine, const HoneShape* shapes, size_t count);

/* Where a node runs. The members are those of NodePlacement in placement.h, with the refusals in one line. */
typedef struct HonePlacement {
  int32_t graph;
  int32_t node;
  const char* op;
  const char* name;
  const char* backend;
  int32_t partition;
  const char* refusals;
} HonePlacement;
/* The nodes that run, in order. They hold until the next such call, or until the engine is freed. */
HONE_API HoneStatus hone_engine_placement(HoneEngine* engine, const HonePlacement** nodes, size_t* count);

HONE_API HoneStatus hone_engine_run(HoneEngine* engine);
/* Forgets the state that runs have left. */
HONE_API HoneStatus hone_engine_reset(HoneEngine* engine);
/* Ends the run that is under way with HONE_CANCELLED. Any thread may call it. */
HONE_API void hone_engine_cancel(HoneEngine* engine);

/* A decoder and its key-value cache, on token ids; hone_text.h has the rest. It serves one thread at a time. */
typedef struct HoneLanguageModel HoneLanguageModel;
/* Of the options, those that choose backends, threads, precision and the cache count. They may be NULL. */
HONE_API HoneStatus hone_language_model_new(const HoneModel* model, const HoneOptions* options,
                                            HoneLanguageModel** language_model);
HONE_API void hone_language_model_free(HoneLanguageModel* model);
/* The logits of one position; the most tokens that the cache takes; and how many it has. */
HONE_API size_t hone_language_model_vocabulary_size(const HoneLanguageModel* model);
HONE_API size_t hone_language_model_context_length(const HoneLanguageModel* model);
HONE_API size_t hone_language_model_token_count(const HoneLanguageModel* model);
/* Appends to the cache, and gives the last position's logits, or those of each token in turn. They hold until the next
 * call. If it fails, the cache stays as it was. */
HONE_API HoneStatus hone_language_model_feed(HoneLanguageModel* model, const int32_t* tokens, size_t count,
                                             int32_t all_logits, const float** logits);
/* Forgets all but the first `count` tokens. */
HONE_API HoneStatus hone_language_model_truncate(HoneLanguageModel* model, size_t count);
/* Ends the feed that is under way with HONE_CANCELLED. Any thread may call it. */
HONE_API void hone_language_model_cancel(HoneLanguageModel* model);

#ifdef __cplusplus
}
#endif
/* NOLINTEND(modernize-*) */
