// From one Format of recorder.h to another.
__kernel void reformat(ITEMS, __global const uchar* input, __global uchar* output, const int from, const int to) {
  TAKE_ITEM;
  const float v = from == 0   ? ((__global const float*)input)[column]
                  : from == 1 ? vload_half(column, (__global const half*)input)
                              : (float)(input[column] != 0);
  if (to == 0) {
    ((__global float*)output)[column] = v;
  } else if (to == 1) {
    vstore_half(v, column, (__global half*)output);
  } else {
    output[column] = v != 0;
  }
}
