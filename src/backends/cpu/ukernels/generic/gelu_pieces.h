// GELU where one shuffle looks up 32 floats, with neither a division nor an exponential.
#pragma once

#include "backends/cpu/ukernels/generic/vector.h"

namespace hone::cpu {

/// The normal distribution's tail from 0 to 5.5 in 31 equal pieces, and 0 beyond, within 2e-7. Each is the cubic
/// through its four Chebyshev nodes, of the fraction of the piece; the highest power comes first.
template <class V>
static HONE_INLINE typename V::F32 gelu_by_pieces(typename V::F32 x) {
  using F32 = typename V::F32;
  constexpr float kPieces = 31;
  alignas(64) static constexpr float kCoefficients[4][32] = {
      {3.66533233e-04F,  3.32663913e-04F,  2.70087679e-04F,  1.88038961e-04F,
       9.79366741e-05F,  1.11902609e-05F,  -6.27665504e-05F, -1.17793141e-04F,
       -1.51508240e-04F, -1.64946396e-04F, -1.61637101e-04F, -1.46430786e-04F,
       -1.24381084e-04F, -9.99010954e-05F, -7.62876734e-05F, -5.55955885e-05F,
       -3.87707732e-05F, -2.59253520e-05F, -1.66485061e-05F, -1.02798476e-05F,
       -6.10919824e-06F, -3.49715583e-06F, -1.92959487e-06F, -1.02678234e-06F,
       -5.27175928e-07F, -2.61259459e-07F, -1.25019611e-07F, -5.77836090e-08F,
       -2.58027519e-08F, -1.11343015e-08F, -4.64391992e-09F, 0},
      {3.92271295e-06F, 1.11076306e-03F, 2.11431016e-03F, 2.92771542e-03F,
       3.49231530e-03F, 3.78419249e-03F, 3.81404045e-03F, 3.62105807e-03F,
       3.26287327e-03F, 2.80410307e-03F, 2.30601127e-03F, 1.81900384e-03F,
       1.37870805e-03F, 1.00544060e-03F, 7.06214167e-04F, 4.78155969e-04F,
       3.12280114e-04F, 1.96832480e-04F, 1.19790580e-04F, 7.04184131e-05F,
       3.99969285e-05F, 2.19564809e-05F, 1.16519050e-05F, 5.97885673e-06F,
       2.96690746e-06F, 1.42404213e-06F, 6.61203103e-07F, 2.97025508e-07F,
       1.29106255e-07F, 5.43048166e-08F, 2.21057626e-08F, 0},
      {-7.07809404e-02F, -6.96777031e-02F, -6.64659664e-02F, -6.14372902e-02F,
       -5.50289527e-02F, -4.77613136e-02F, -4.01685722e-02F, -3.27356607e-02F,
       -2.58511435e-02F, -1.97816174e-02F, -1.46678593e-02F, -1.05388695e-02F,
       -7.33741838e-03F, -4.95010009e-03F, -3.23597947e-03F, -2.04983167e-03F,
       -1.25820376e-03F, -7.48348248e-04F, -4.31296707e-04F, -2.40861787e-04F,
       -1.30340311e-04F, -6.83452672e-05F, -3.47261521e-05F, -1.70971325e-05F,
       -8.15657950e-06F, -3.77060292e-06F, -1.68900647e-06F, -7.33110539e-07F,
       -3.08336610e-07F, -1.25660293e-07F, -4.96236012e-08F, 0},
      {5.00000000e-01F, 4.29589599e-01F, 3.61355364e-01F, 2.97273815e-01F,
       2.38952279e-01F, 1.87513560e-01F, 1.43547609e-01F, 1.07130274e-01F,
       7.78978467e-02F, 5.51580377e-02F, 3.80155519e-02F, 2.54920535e-02F,
       1.66257489e-02F, 1.05426572e-02F, 6.49810024e-03F, 3.89205269e-03F,
       2.26478768e-03F, 1.28009927e-03F, 7.02663325e-04F, 3.74512631e-04F,
       1.93792323e-04F, 9.73417336e-05F, 4.74570952e-05F, 2.24540563e-05F,
       1.03094717e-05F, 4.59289322e-06F, 1.98521843e-06F, 8.32471130e-07F,
       3.38640262e-07F, 1.33625306e-07F, 5.11439033e-08F, 0}};
  const F32 place = V::min(V::max(-x, x) * (kPieces / 5.5F), splat<F32>(kPieces));
  const auto piece = __builtin_convertvector(place, typename V::I32);
  const F32 fraction = place - __builtin_convertvector(piece, F32);
  F32 tail = V::look_up_floats(kCoefficients[0], piece);
  HONE_UNROLL
  for (int power = 1; power < 4; ++power)
    tail = V::multiply_add(tail, fraction, V::look_up_floats(kCoefficients[power], piece));
  return x * (x < 0 ? tail : 1.0F - tail);
}

}  // namespace hone::cpu
