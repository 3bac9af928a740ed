/* Calls TFLite's C interface on a model, and prints all that it sees. The test runs it on two libraries. */
#include <hone/tflite_c.h>
#include <stdio.h>
#include <stdlib.h>

static void count_error(void* count, const char* format, va_list arguments) {
  char text[1024];
  *(int*)count += vsnprintf(text, sizeof text, format, arguments) > 0;
}

static void describe(const TfLiteTensor* tensor) {
  const TfLiteQuantizationParams quantization = TfLiteTensorQuantizationParams(tensor);
  printf("%s %s %zu bytes, %g %d, shape", TfLiteTensorName(tensor), TfLiteTypeGetName(TfLiteTensorType(tensor)),
         TfLiteTensorByteSize(tensor), quantization.scale, quantization.zero_point);
  for (int axis = 0; axis < TfLiteTensorNumDims(tensor); ++axis) printf(" %d", TfLiteTensorDim(tensor, axis));
  puts("");
}

static void fill(TfLiteTensor* tensor) {
  const size_t bytes = TfLiteTensorByteSize(tensor);
  float values[64];
  for (int at = 0; at < 64; ++at) values[at] = (float)(at % 5 - 1);
  printf("copied %d, but not a byte more: %d\n", TfLiteTensorCopyFromBuffer(tensor, values, bytes),
         TfLiteTensorCopyFromBuffer(tensor, values, bytes + 1));
}

static void print_bytes(const TfLiteTensor* tensor) {
  unsigned char copy[1024];
  describe(tensor);
  printf("read %d:", TfLiteTensorCopyToBuffer(tensor, copy, TfLiteTensorByteSize(tensor)));
  for (size_t at = 0; at < TfLiteTensorByteSize(tensor); ++at)
    printf(" %02x%02x", copy[at], ((const unsigned char*)TfLiteTensorData(tensor))[at]);
  puts("");
}

static void run_interpreter(TfLiteInterpreter* interpreter) {
  printf("allocated %d\n", TfLiteInterpreterAllocateTensors(interpreter));
  for (int at = 0; at < TfLiteInterpreterGetInputTensorCount(interpreter); ++at) {
    printf("input %d\n", TfLiteInterpreterInputTensorIndices(interpreter)[at]);
    describe(TfLiteInterpreterGetInputTensor(interpreter, at));
    fill(TfLiteInterpreterGetInputTensor(interpreter, at));
  }
  printf("ran %d\n", TfLiteInterpreterInvoke(interpreter));
  for (int at = 0; at < TfLiteInterpreterGetOutputTensorCount(interpreter); ++at)
    print_bytes(TfLiteInterpreterGetTensor(interpreter, TfLiteInterpreterGetOutputTensorIndex(interpreter, at)));
}

static void run_signature(TfLiteSignatureRunner* runner) {
  const int sizes[] = {2, 3};
  const int inputs = (int)TfLiteSignatureRunnerGetInputCount(runner);
  for (int at = 0; at < inputs; ++at) {
    const char* name = TfLiteSignatureRunnerGetInputName(runner, at);
    printf("%s resized %d\n", name, TfLiteSignatureRunnerResizeInputTensor(runner, name, sizes, 2));
  }
  printf("allocated %d\n", TfLiteSignatureRunnerAllocateTensors(runner));
  for (int at = 0; at < inputs; ++at)
    fill(TfLiteSignatureRunnerGetInputTensor(runner, TfLiteSignatureRunnerGetInputName(runner, at)));
  printf("ran %d\n", TfLiteSignatureRunnerInvoke(runner));
  for (int at = 0; at < (int)TfLiteSignatureRunnerGetOutputCount(runner); ++at)
    print_bytes(TfLiteSignatureRunnerGetOutputTensor(runner, TfLiteSignatureRunnerGetOutputName(runner, at)));
  TfLiteSignatureRunnerDelete(runner);
}

int main(int count, char** arguments) {
  const int sizes[] = {4, 3};
  const char garbage[64] = "not a model";
  int errors = 0;
  const TfLiteModel* damaged = TfLiteModelCreateWithErrorReporter(garbage, sizeof garbage, count_error, &errors);
  printf("damaged: %d %d\n", damaged == NULL, errors > 0);

  TfLiteModel* model = TfLiteModelCreateFromFile(arguments[count - 1]);
  TfLiteInterpreterOptions* options = TfLiteInterpreterOptionsCreate();
  TfLiteDelegate* delegate = TfLiteXNNPackDelegateCreate(NULL);
  TfLiteInterpreterOptionsSetNumThreads(options, 2);
  TfLiteInterpreterOptionsSetErrorReporter(options, count_error, &errors);
  if (count > 2) TfLiteInterpreterOptionsAddDelegate(options, delegate);
  TfLiteInterpreter* interpreter = TfLiteInterpreterCreate(model, options);
  TfLiteInterpreterOptionsDelete(options);
  TfLiteModelDelete(model);

  run_interpreter(interpreter);
  for (int at = 0; at < TfLiteInterpreterGetInputTensorCount(interpreter); ++at)
    printf("resized %d\n", TfLiteInterpreterResizeInputTensor(interpreter, at, sizes, 2));
  errors = 0;
  const TfLiteStatus early = TfLiteInterpreterInvoke(interpreter);
  printf("ran too early: %d %d\n", early, errors > 0);
  run_interpreter(interpreter);
  printf("cancelled unasked: %d\n", TfLiteInterpreterCancel(interpreter));
  for (int at = 0; at < TfLiteInterpreterGetSignatureCount(interpreter); ++at)
    run_signature(TfLiteInterpreterGetSignatureRunner(interpreter, TfLiteInterpreterGetSignatureKey(interpreter, at)));
  TfLiteInterpreterDelete(interpreter);
  TfLiteXNNPackDelegateDelete(delegate);
  return EXIT_SUCCESS;
}
