/* TensorFlow Lite's C interface, as libtensorflowlite_c of Hone has it. Names, numbers and layouts are those of
 * c_api.h, c_api_experimental.h and xnnpack_delegate.h, so programs built with those headers run too. */
#pragma once

/* NOLINTBEGIN(modernize-*): this is C. */
#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "hone/export.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef enum TfLiteStatus {
  kTfLiteOk = 0,
  kTfLiteError = 1,
  kTfLiteApplicationError = 3,
  kTfLiteCancelled = 8
} TfLiteStatus;

typedef enum TfLiteType {
  kTfLiteNoType,
  kTfLiteFloat32,
  kTfLiteInt32,
  kTfLiteUInt8,
  kTfLiteInt64,
  kTfLiteString,
  kTfLiteBool,
  kTfLiteInt16,
  kTfLiteComplex64,
  kTfLiteInt8,
  kTfLiteFloat16,
  kTfLiteFloat64,
  kTfLiteComplex128,
  kTfLiteUInt64,
  kTfLiteResource,
  kTfLiteVariant,
  kTfLiteUInt32,
  kTfLiteUInt16,
  kTfLiteInt4,
  kTfLiteBFloat16
} TfLiteType;

/* Zeros, unless the tensor has one scale. */
typedef struct TfLiteQuantizationParams {
  float scale;
  int32_t zero_point;
} TfLiteQuantizationParams;

typedef struct TfLiteModel TfLiteModel;
typedef struct TfLiteInterpreterOptions TfLiteInterpreterOptions;
typedef struct TfLiteInterpreter TfLiteInterpreter;
typedef struct TfLiteSignatureRunner TfLiteSignatureRunner;
/* A handle that lives as long as its interpreter. It has no members that a program may read. */
typedef struct TfLiteTensor TfLiteTensor;
typedef struct TfLiteDelegate TfLiteDelegate;
typedef struct TfLiteRegistration TfLiteRegistration;

/* Without one, errors go to standard error. */
typedef void (*TfLiteErrorReporter)(void* user_data, const char* format, va_list arguments);

HONE_API const char* TfLiteVersion(void);
HONE_API const char* TfLiteExtensionApisVersion(void);
HONE_API int TfLiteSchemaVersion(void);
HONE_API const char* TfLiteTypeGetName(TfLiteType type);

/* These give NULL on an error. The bytes are copied. */
HONE_API TfLiteModel* TfLiteModelCreate(const void* file, size_t bytes);
HONE_API TfLiteModel* TfLiteModelCreateFromFile(const char* path);
HONE_API TfLiteModel* TfLiteModelCreateWithErrorReporter(const void* file, size_t bytes, TfLiteErrorReporter reporter,
                                                         void* user_data);
HONE_API TfLiteModel* TfLiteModelCreateFromFileWithErrorReporter(const char* path, TfLiteErrorReporter reporter,
                                                                 void* user_data);
HONE_API void TfLiteModelDelete(TfLiteModel* model);

HONE_API TfLiteInterpreterOptions* TfLiteInterpreterOptionsCreate(void);
HONE_API TfLiteInterpreterOptions* TfLiteInterpreterOptionsCopy(const TfLiteInterpreterOptions* options);
HONE_API void TfLiteInterpreterOptionsDelete(TfLiteInterpreterOptions* options);
HONE_API void TfLiteInterpreterOptionsSetNumThreads(TfLiteInterpreterOptions* options, int32_t threads);
HONE_API void TfLiteInterpreterOptionsSetErrorReporter(TfLiteInterpreterOptions* options, TfLiteErrorReporter reporter,
                                                       void* user_data);
HONE_API TfLiteStatus TfLiteInterpreterOptionsEnableCancellation(TfLiteInterpreterOptions* options, bool enable);
/* Hone's kernels run every node. XNNPACK's delegate gives them its number of threads. The reporter hears of any other
 * delegate, of NNAPI and of a kernel of the application's own, none of which is used. */
HONE_API void TfLiteInterpreterOptionsAddDelegate(TfLiteInterpreterOptions* options, TfLiteDelegate* delegate);
HONE_API void TfLiteInterpreterOptionsSetUseNNAPI(TfLiteInterpreterOptions* options, bool enable);
HONE_API void TfLiteInterpreterOptionsSetEnableDelegateFallback(TfLiteInterpreterOptions* options, bool enable);
HONE_API void TfLiteInterpreterOptionsAddBuiltinOp(TfLiteInterpreterOptions* options, int op,
                                                   const TfLiteRegistration* kernel, int32_t min_version,
                                                   int32_t max_version);
HONE_API void TfLiteInterpreterOptionsAddCustomOp(TfLiteInterpreterOptions* options, const char* name,
                                                  const TfLiteRegistration* kernel, int32_t min_version,
                                                  int32_t max_version);

/* TFLite's has grown with its releases. This is as large as the first that is returned through memory, so that no
 * caller's is overrun; only its first member is read. */
typedef struct TfLiteXNNPackDelegateOptions {
  int32_t num_threads;
  uint32_t flags;
  void* weights_cache;
  bool handle_variable_ops;
} TfLiteXNNPackDelegateOptions;
HONE_API TfLiteXNNPackDelegateOptions TfLiteXNNPackDelegateOptionsDefault(void);
HONE_API TfLiteDelegate* TfLiteXNNPackDelegateCreate(const TfLiteXNNPackDelegateOptions* options);
HONE_API void TfLiteXNNPackDelegateDelete(TfLiteDelegate* delegate);

/* The model and the options, which may be NULL, may be deleted afterwards. */
HONE_API TfLiteInterpreter* TfLiteInterpreterCreate(const TfLiteModel* model, const TfLiteInterpreterOptions* options);
HONE_API void TfLiteInterpreterDelete(TfLiteInterpreter* interpreter);
HONE_API TfLiteStatus TfLiteInterpreterModifyGraphWithDelegate(const TfLiteInterpreter* interpreter,
                                                               TfLiteDelegate* delegate);
HONE_API int32_t TfLiteInterpreterGetInputTensorCount(const TfLiteInterpreter* interpreter);
HONE_API int32_t TfLiteInterpreterGetOutputTensorCount(const TfLiteInterpreter* interpreter);
HONE_API const int* TfLiteInterpreterInputTensorIndices(const TfLiteInterpreter* interpreter);
HONE_API const int* TfLiteInterpreterOutputTensorIndices(const TfLiteInterpreter* interpreter);
HONE_API int32_t TfLiteInterpreterGetInputTensorIndex(const TfLiteInterpreter* interpreter, int32_t position);
HONE_API int32_t TfLiteInterpreterGetOutputTensorIndex(const TfLiteInterpreter* interpreter, int32_t position);
HONE_API TfLiteTensor* TfLiteInterpreterGetInputTensor(const TfLiteInterpreter* interpreter, int32_t position);
HONE_API const TfLiteTensor* TfLiteInterpreterGetOutputTensor(const TfLiteInterpreter* interpreter, int32_t position);
/* By its index in the file. An inner tensor has no data. */
HONE_API TfLiteTensor* TfLiteInterpreterGetTensor(const TfLiteInterpreter* interpreter, int index);
HONE_API TfLiteStatus TfLiteInterpreterResizeInputTensor(TfLiteInterpreter* interpreter, int32_t position,
                                                         const int* sizes, int32_t rank);
HONE_API TfLiteStatus TfLiteInterpreterAllocateTensors(TfLiteInterpreter* interpreter);
HONE_API TfLiteStatus TfLiteInterpreterInvoke(TfLiteInterpreter* interpreter);
HONE_API TfLiteStatus TfLiteInterpreterCancel(const TfLiteInterpreter* interpreter);
HONE_API TfLiteStatus TfLiteInterpreterResetVariableTensors(TfLiteInterpreter* interpreter);

HONE_API TfLiteType TfLiteTensorType(const TfLiteTensor* tensor);
HONE_API int32_t TfLiteTensorNumDims(const TfLiteTensor* tensor);
HONE_API int32_t TfLiteTensorDim(const TfLiteTensor* tensor, int32_t axis);
HONE_API size_t TfLiteTensorByteSize(const TfLiteTensor* tensor);
/* NULL until the tensors are allocated. */
HONE_API void* TfLiteTensorData(const TfLiteTensor* tensor);
HONE_API const char* TfLiteTensorName(const TfLiteTensor* tensor);
HONE_API TfLiteQuantizationParams TfLiteTensorQuantizationParams(const TfLiteTensor* tensor);
HONE_API TfLiteStatus TfLiteTensorCopyFromBuffer(TfLiteTensor* tensor, const void* data, size_t bytes);
HONE_API TfLiteStatus TfLiteTensorCopyToBuffer(const TfLiteTensor* tensor, void* data, size_t bytes);

HONE_API int32_t TfLiteInterpreterGetSignatureCount(const TfLiteInterpreter* interpreter);
HONE_API const char* TfLiteInterpreterGetSignatureKey(const TfLiteInterpreter* interpreter, int32_t position);
/* Delete it before its interpreter. Its inputs and outputs are in the order of their names. */
HONE_API TfLiteSignatureRunner* TfLiteInterpreterGetSignatureRunner(const TfLiteInterpreter* interpreter,
                                                                    const char* key);
HONE_API void TfLiteSignatureRunnerDelete(TfLiteSignatureRunner* runner);
HONE_API size_t TfLiteSignatureRunnerGetInputCount(const TfLiteSignatureRunner* runner);
HONE_API size_t TfLiteSignatureRunnerGetOutputCount(const TfLiteSignatureRunner* runner);
HONE_API const char* TfLiteSignatureRunnerGetInputName(const TfLiteSignatureRunner* runner, int32_t position);
HONE_API const char* TfLiteSignatureRunnerGetOutputName(const TfLiteSignatureRunner* runner, int32_t position);
HONE_API TfLiteTensor* TfLiteSignatureRunnerGetInputTensor(TfLiteSignatureRunner* runner, const char* name);
HONE_API const TfLiteTensor* TfLiteSignatureRunnerGetOutputTensor(const TfLiteSignatureRunner* runner,
                                                                  const char* name);
HONE_API TfLiteStatus TfLiteSignatureRunnerResizeInputTensor(TfLiteSignatureRunner* runner, const char* name,
                                                             const int* sizes, int32_t rank);
HONE_API TfLiteStatus TfLiteSignatureRunnerAllocateTensors(TfLiteSignatureRunner* runner);
HONE_API TfLiteStatus TfLiteSignatureRunnerInvoke(TfLiteSignatureRunner* runner);
HONE_API TfLiteStatus TfLiteSignatureRunnerCancel(TfLiteSignatureRunner* runner);

#ifdef __cplusplus
}
#endif
/* NOLINTEND(modernize-*) */
