/* A backend as a shared library. It links against nothing of Hone's, and exports one function: hone_backend_open.
 *
 * Functions that return text return NULL for success, or a reason, which Hone copies before the thread's next call.
 * Any thread may call them. Several may do so at once, but not with the same prepared part. */
#pragma once

/* NOLINTBEGIN(modernize-*): this is C. */
#include "hone/hone.h"

#ifdef __cplusplus
extern "C" {
#endif

/* A later version only appends members to HonePart and HoneBackend, and Hone goes on loading the earlier ones. */
enum { HONE_BACKEND_VERSION = 1 };

/* Named as `hone inspect --json` prints it. */
typedef struct HoneNodeOption {
  const char* name;
  /* One for a number or a flag; any number for a list. */
  const double* values;
  size_t value_count;
  /* A string, or the name of an enumeration's value, such as "SAME" or "RELU6"; otherwise NULL. */
  const char* text;
} HoneNodeOption;

/* An operator of TFLite, with its operands in TFLite's order and layout. */
typedef struct HoneNode {
  /* "CONV_2D", or a custom operator's name. */
  const char* op;
  /* Positions among the part's tensors; -1 for an input that is left out. */
  const int32_t* inputs;
  size_t input_count;
  const int32_t* outputs;
  size_t output_count;
  /* All that the operator has, with the defaults filled in. */
  const HoneNodeOption* options;
  size_t option_count;
  const void* custom_options;
  size_t custom_option_bytes;
} HoneNode;

typedef struct HonePart {
  /* Every shape is known. `data` is NULL unless the tensor is a constant, as are weights that the model stores in
   * float16 or sparse: those arrive dense, in float32. */
  const HoneTensor* tensors;
  size_t tensor_count;
  /* In an order in which they can run. */
  const HoneNode* nodes;
  size_t node_count;
  /* The tensors that a run is given, and those that it must write. An output can also be read by a node. */
  const int32_t* inputs;
  size_t input_count;
  const int32_t* outputs;
  size_t output_count;
  int32_t threads;
  HonePrecision precision;
} HonePart;

typedef struct HoneBackend {
  /* HONE_BACKEND_VERSION, as the plug-in was compiled with. */
  int32_t version;
  /* One line for `hone backends`. */
  const char* description;
  /* What a run costs beside its work: once, and for the bytes of its inputs and outputs. Hone keeps work from the
   * backend that the host would do in less. */
  double handover_microseconds;
  double microseconds_per_megabyte;

  /* Why it cannot run the part's one node. The part holds only during the call. */
  const char* (*declines)(const HonePart* part);
  /* The part, with its constants, holds until `release`. If this fails, the nodes go to the next backend. */
  const char* (*prepare)(const HonePart* part, void** prepared);
  /* The buffers are those of the part's inputs and outputs, aligned for their types. They can move between runs. */
  const char* (*run)(void* prepared, const void* const* inputs, void* const* outputs);
  void (*release)(void* prepared);
} HoneBackend;

/* Gives a backend that holds for as long as the process, or says why this machine has none. */
#if defined(_WIN32)
__declspec(dllexport) const char* hone_backend_open(const HoneBackend** backend);
#else
__attribute__((visibility("default"))) const char* hone_backend_open(const HoneBackend** backend);
#endif

#ifdef __cplusplus
}
#endif
/* NOLINTEND(modernize-*) */
