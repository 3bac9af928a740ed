/* LSTM, over one step or a sequence. The scratch memory has the values of the four gates. */
#include "fixed.h"

#if IS_FLOAT
typedef float FORM(Cell);
typedef float FORM(Bias);
#else
typedef int16_t FORM(Cell);
typedef int32_t FORM(Bias);
#endif

/* Without weights, the input gate is 1 minus the forget gate. */
typedef struct {
  const Element* weights;
  const Element* recurrent;
  const FORM(Cell) * peephole;
  const FORM(Cell) * norm;
  const FORM(Bias) * bias;
#if !IS_FLOAT
  Multiplier of_data, of_state, of_peephole, of_norm;
  int32_t least_variance;
#endif
} FORM(Gate);

typedef struct {
  const Tensor *input, *output, *state, *cell;
  int32_t batches, steps, is_time_major, depth, cells, results;
  /* Input, forget, cell, output. */
  FORM(Gate) gates[4];
  const Element* projection;
  const FORM(Bias) * projection_bias;
  /* 0 for none. */
  FORM(Cell) cell_clip, projection_clip;
#if IS_FLOAT
  /* The activation is tanh, or else a clamp. */
  int32_t is_tanh;
  RealRange range;
#else
  int32_t data_zero, state_zero, hidden_zero, cell_bits;
  Multiplier to_hidden, of_projection;
#endif
} FORM(Layer);

INLINE FORM(Cell) FORM(clip)(FORM(Cell) x, FORM(Cell) limit) {
  return (FORM(Cell))(limit > 0 && x > limit ? limit : limit > 0 && x < -limit ? -limit : x);
}

#if IS_FLOAT
INLINE float FORM(dot)(const float* vector, const float* weights, int32_t count) {
  float sum = 0;
  while (count-- > 0) sum += *vector++ * *weights++;
  return sum;
}

INLINE float FORM(activate)(const FORM(Layer) * layer, float x) {
  return layer->is_tanh ? tanhf(x) : store_real(x, layer->range);
}

static void FORM(open)(const FORM(Layer) * layer, int which, const float* input, const float* state, const float* cell,
                       float* values) {
  const FORM(Gate)* gate = &layer->gates[which];
  const int32_t cells = layer->cells;
  float mean = 0, squares = 0;
  for (int32_t at = 0; at < cells; ++at) {
    values[at] = FORM(dot)(input, gate->weights + at * layer->depth, layer->depth) +
                 FORM(dot)(state, gate->recurrent + at * layer->results, layer->results) +
                 (gate->peephole ? gate->peephole[at] * cell[at] : 0);
    mean += values[at];
  }
  mean /= (float)cells;
  for (int32_t at = 0; gate->norm && at < cells; ++at) squares += (values[at] - mean) * (values[at] - mean);
  const float inverse = 1 / sqrtf(squares / (float)cells + 1e-8f);
  for (int32_t at = 0; at < cells; ++at) {
    const float x = (gate->norm ? (values[at] - mean) * inverse * gate->norm[at] : values[at]) + gate->bias[at];
    values[at] = which == 2 ? FORM(activate)(layer, x) : 1 / (1 + expf(-x));
  }
}

INLINE float FORM(next_cell)(const FORM(Layer) * layer, float cell, const float* admit, float keep, float candidate) {
  (void)layer;
  return keep * cell + (admit ? *admit : 1 - keep) * candidate;
}

INLINE float FORM(hide)(const FORM(Layer) * layer, float emit, float cell) {
  return emit * FORM(activate)(layer, cell);
}

INLINE float FORM(result)(const FORM(Layer) * layer, const float* hidden, int32_t at) {
  if (!layer->projection) return hidden[at];
  const float sum = FORM(dot)(hidden, layer->projection + at * layer->cells, layer->cells);
  return FORM(clip)(sum + (layer->projection_bias ? layer->projection_bias[at] : 0), layer->projection_clip);
}
#else
INLINE int64_t FORM(dot)(const int8_t* vector, int32_t zero, const int8_t* weights, int32_t count, int32_t bias,
                         Multiplier by) {
  uint32_t sum = (uint32_t)bias;
  while (count-- > 0) sum += (uint32_t)((*vector++ - zero) * *weights++);
  return scale((int32_t)sum, by);
}

/* The mean and the normalised values carry ten more bits. */
static void FORM(normalize)(const FORM(Gate) * gate, int16_t* values, int32_t cells) {
  int64_t sum = 0, squares = 0;
  for (int32_t at = 0; at < cells; ++at) sum += values[at], squares += values[at] * values[at];
  const int64_t mean = sum * 1024 / cells;
  const int32_t variance = (int32_t)((squares * (0x100000 / cells) - mean * mean) / 0x100000);
  const Multiplier inverse = inverse_root(variance < 1 ? gate->least_variance : variance);
  for (int32_t at = 0; at < cells; ++at) {
    const int64_t spread = scale((int32_t)(1024 * values[at] - mean), inverse);
    const int64_t weighted = (int32_t)(spread * gate->norm[at] + gate->bias[at]);
    values[at] =
        (int16_t)within(scale((int32_t)((weighted + (weighted > 0 ? 512 : -512)) / 1024), gate->of_norm), 32767);
  }
}

/* Gates are summed in Q3.12 and open in Q0.15. */
static void FORM(open)(const FORM(Layer) * layer, int which, const int8_t* input, const int8_t* state,
                       const int16_t* cell, int16_t* values) {
  const FORM(Gate)* gate = &layer->gates[which];
  const int32_t depth = layer->depth, results = layer->results;
  for (int32_t at = 0; at < layer->cells; ++at) {
    const int32_t bias = gate->norm ? 0 : gate->bias[at];
    int64_t x =
        within(FORM(dot)(input, layer->data_zero, gate->weights + at * depth, depth, bias, gate->of_data), 32767);
    x = within(x + FORM(dot)(state, layer->state_zero, gate->recurrent + at * results, results, 0, gate->of_state),
               32767);
    if (gate->peephole) x = within(x + scale(gate->peephole[at] * cell[at], gate->of_peephole), 32767);
    values[at] = (int16_t)x;
  }
  if (gate->norm) FORM(normalize)(gate, values, layer->cells);
  for (int32_t at = 0; at < layer->cells; ++at)
    values[at] = (int16_t)(which == 2 ? tanh_q15(values[at], 3) : logistic_q15(values[at]));
}

INLINE int16_t FORM(next_cell)(const FORM(Layer) * layer, int32_t cell, const int16_t* admit, int32_t keep,
                               int32_t candidate) {
  const int32_t added = shift_right_rounded((admit ? *admit : 32767 - keep) * candidate, 15 + layer->cell_bits);
  return (int16_t)within(shift_right_rounded(keep * cell, 15) + added, 32767);
}

/* Without its zero point. */
INLINE int16_t FORM(hide)(const FORM(Layer) * layer, int32_t emit, int32_t cell) {
  const int64_t steps = scale(emit * tanh_q15(cell, layer->cell_bits), layer->to_hidden);
  return (int16_t)(within(steps + layer->hidden_zero, 127) - layer->hidden_zero);
}

INLINE int8_t FORM(result)(const FORM(Layer) * layer, const int16_t* hidden, int32_t at) {
  if (!layer->projection) return (int8_t)(hidden[at] + layer->hidden_zero);
  uint32_t sum = layer->projection_bias ? (uint32_t)layer->projection_bias[at] : 0;
  for (int32_t cell = 0; cell < layer->cells; ++cell)
    sum += (uint32_t)(hidden[cell] * layer->projection[at * layer->cells + cell]);
  const int32_t stored = within((int64_t)scale((int32_t)sum, layer->of_projection) + layer->state_zero, 127);
  return (int8_t)FORM(clip)((int16_t)stored, layer->projection_clip);
}
#endif

static void FORM(kernel)(const void* given, uint8_t* arena, int32_t row, void* scratch) {
  const FORM(Layer)* layer = given;
  const int32_t cells = layer->cells, results = layer->results;
  const int has_input_gate = layer->gates[0].weights != 0;
  FORM(Cell)*const admit = scratch, *const keep = admit + cells, *const candidate = keep + cells,
                   *const emit = candidate + cells;
  for (int32_t batch = 0; batch < layer->batches; ++batch) {
    Element* state = (Element*)target_row(layer->state, arena, row) + batch * results;
    FORM(Cell)* cell = (FORM(Cell)*)target_row(layer->cell, arena, row) + batch * cells;
    for (int32_t step = 0; step < layer->steps; ++step) {
      const int32_t line = layer->is_time_major ? step * layer->batches + batch : batch * layer->steps + step;
      const Element* input = (const Element*)source_row(layer->input, arena, row) + line * layer->depth;
      Element* output = (Element*)target_row(layer->output, arena, row) + line * results;
      for (int gate = !has_input_gate; gate < 3; ++gate)
        FORM(open)(layer, gate, input, state, cell, admit + gate * cells);
      for (int32_t at = 0; at < cells; ++at) {
        const FORM(Cell) next =
            FORM(next_cell)(layer, cell[at], has_input_gate ? admit + at : 0, keep[at], candidate[at]);
        cell[at] = FORM(clip)(next, layer->cell_clip);
      }
      FORM(open)(layer, 3, input, state, cell, emit);
      for (int32_t at = 0; at < cells; ++at) emit[at] = FORM(hide)(layer, emit[at], cell[at]);
      for (int32_t at = 0; at < results; ++at) output[at] = state[at] = FORM(result)(layer, emit, at);
    }
  }
}
