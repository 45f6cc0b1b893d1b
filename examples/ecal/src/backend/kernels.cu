// The multifit and the ratio method, with a thread for each channel. `../fit` explains the steps.
//
// Threads never cooperate, so the tests can run this file on a CPU, one thread after another.
// Outer loops stay rolled: unrolled, they need more than the 255 registers that a thread can have.

constexpr int SAMPLES = 10;
constexpr int IN_TIME = 5;
constexpr int GAINS = 3;
constexpr int MAX_COUNT = 4095;
constexpr unsigned BARREL = 0;
constexpr int SATURATED_ID = 0;
constexpr int GAIN_12_ID = 1;

using Vector = double[SAMPLES];
using Matrix = Vector[SAMPLES];

struct Conditions {
  Matrix pulses;
  Matrix pulse_covariances[SAMPLES];
  Matrix noise_correlations[GAINS];
  double rms[GAINS];
  double alpha;
  double beta;
  Vector ratio_limits;
  double time_polynomial[8];
  double time_resolution;
};

struct Digi {
  double pedestals[GAINS];
  double rms[GAINS];
  unsigned short samples[SAMPLES];
  unsigned detector;

  __device__ double count(int sample) const { return samples[sample] & MAX_COUNT; }
  __device__ int gain_id(int sample) const { return samples[sample] >> 12 & 3; }
  __device__ int gain(int sample) const {
    return gain_id(sample) == SATURATED_ID ? 2 : gain_id(sample) - 1;
  }
  __device__ double factor(int sample) const { return gain(sample) == 2 ? 12 : gain(sample) + 1; }
  __device__ double noise(int sample) const { return rms[gain(sample)] * factor(sample); }
  __device__ double signal(int sample) const {
    return (count(sample) - pedestals[gain(sample)]) * factor(sample);
  }
};

struct Hit {
  enum Flag { SATURATED = 1, GAIN_SWITCH = 2, FAILED = 4 };

  Vector amplitudes;
  double chi2;
  double jitter;
  double jitter_error;
  unsigned long long flags;
};

#ifdef HOST_SIZES
__device__ constexpr bool has_sizes(unsigned conditions, unsigned digi, unsigned hit) {
  return sizeof(Conditions) == conditions && sizeof(Digi) == digi && sizeof(Hit) == hit;
}
static_assert(has_sizes(HOST_SIZES), "a structure differs from the host's");
#endif

__device__ static double square(double value) { return value * value; }

__device__ static double dot(const double* a, const double* b, int length) {
  double sum = 0;
  for (int at = 0; at < length; ++at) sum += a[at] * b[at];
  return sum;
}

// Replaces the lower triangle of the first `size` rows by its Cholesky factor.
__device__ static bool factor(Matrix matrix, int size) {
#pragma unroll 1
  for (int column = 0; column < size; ++column) {
    const double pivot = matrix[column][column] - dot(matrix[column], matrix[column], column);
    if (!(pivot > 0)) return false;
    matrix[column][column] = sqrt(pivot);
    for (int row = column + 1; row < size; ++row) {
      matrix[row][column] -= dot(matrix[row], matrix[column], column);
      matrix[row][column] /= matrix[column][column];
    }
  }
  return true;
}

__device__ static void solve_lower(const Matrix lower, Vector vector, int size) {
#pragma unroll 1
  for (int row = 0; row < size; ++row) {
    vector[row] = (vector[row] - dot(lower[row], vector, row)) / lower[row][row];
  }
}

// Non-negative least squares on the normal equations. It starts from its previous solution.
struct Nnls {
  Matrix gram;
  Vector projection;
  Vector amplitudes = {};
  int order[SAMPLES] = {};
  int free = 0;

  __device__ bool solve(Matrix scratch) {
    if (!descend(scratch)) return false;
    double threshold = 1e-11, previous_slope = 0;
    int previous = -1;
    for (int round = 1; round <= 500; ++round) {
      int steepest = -1;
      double slope = 0;
#pragma unroll 1
      for (int index = 0; index < SAMPLES; ++index) {
        if (amplitudes[index] != 0) continue;
        const double here = projection[index] - dot(gram[index], amplitudes, SAMPLES);
        if (here > slope) steepest = index, slope = here;
      }
      if (slope < threshold || (steepest == previous && slope == previous_slope)) break;
      previous = steepest, previous_slope = slope;
      order[free++] = steepest;
      if (!descend(scratch)) return false;
      if (round % 50 == 0) threshold *= 10;
    }
    return true;
  }

  __device__ bool descend(Matrix scratch) {
    for (;;) {
      Vector minimum;
      if (!free_minimum(scratch, minimum)) return false;
      int blocked = -1;
      double step = 1;
      for (int at = 0; at < free; ++at) {
        if (minimum[at] > 0) continue;
        const double amplitude = amplitudes[order[at]];
        const double here = amplitude > 0 ? amplitude / (amplitude - minimum[at]) : 0;
        if (blocked < 0 || here < step) blocked = at, step = here;
      }
      for (int at = 0; at < free; ++at) {
        double& amplitude = amplitudes[order[at]];
        amplitude = blocked < 0 ? minimum[at] : amplitude + step * (minimum[at] - amplitude);
      }
      if (blocked < 0) return true;
      amplitudes[order[blocked]] = 0;
      for (int at = blocked + 1; at < free; ++at) order[at - 1] = order[at];
      --free;
    }
  }

  __device__ bool free_minimum(Matrix lower, Vector minimum) const {
    for (int row = 0; row < free; ++row) {
      for (int column = 0; column <= row; ++column) {
        lower[row][column] = gram[order[row]][order[column]];
      }
      minimum[row] = projection[order[row]];
    }
    if (!factor(lower, free)) return false;
    solve_lower(lower, minimum, free);
    for (int row = free - 1; row >= 0; --row) {
      minimum[row] /= lower[row][row];
      for (int above = 0; above < row; ++above) minimum[above] -= lower[row][above] * minimum[row];
    }
    return true;
  }
};

__device__ static bool factor_covariance(const Conditions& conditions, const Digi& digi,
                                         const Vector amplitudes, Matrix lower) {
  const double variance = square(digi.noise(IN_TIME));
  const Matrix& correlation = conditions.noise_correlations[digi.gain(IN_TIME)];
#pragma unroll 1
  for (int row = 0; row < SAMPLES; ++row) {
#pragma unroll 1
    for (int column = 0; column <= row; ++column) {
      double sum = variance * correlation[row][column];
      for (int crossing = 0; crossing < SAMPLES; ++crossing) {
        sum += square(amplitudes[crossing]) * conditions.pulse_covariances[crossing][row][column];
      }
      lower[row][column] = sum;
    }
  }
  return factor(lower, SAMPLES);
}

__device__ static bool fit_amplitudes(const Conditions& conditions, const Digi& digi, Hit& hit) {
  Nnls solver;
  for (int pass = 0; pass < 50; ++pass) {
    Matrix lower, pulses;  // The pulses are by bunch crossing, then by sample.
    Vector signal;
    if (!factor_covariance(conditions, digi, solver.amplitudes, lower)) return false;
    for (int sample = 0; sample < SAMPLES; ++sample) signal[sample] = digi.signal(sample);
    solve_lower(lower, signal, SAMPLES);
#pragma unroll 1
    for (int crossing = 0; crossing < SAMPLES; ++crossing) {
      double* pulse = pulses[crossing];
      for (int sample = 0; sample < SAMPLES; ++sample) {
        pulse[sample] = conditions.pulses[sample][crossing];
      }
      solve_lower(lower, pulse, SAMPLES);
      solver.projection[crossing] = dot(pulse, signal, SAMPLES);
      for (int other = 0; other <= crossing; ++other) {
        solver.gram[crossing][other] = dot(pulse, pulses[other], SAMPLES);
        solver.gram[other][crossing] = solver.gram[crossing][other];
      }
    }
    if (!solver.solve(lower)) return false;

#pragma unroll 1
    for (int crossing = 0; crossing < SAMPLES; ++crossing) {
      hit.amplitudes[crossing] = solver.amplitudes[crossing];
      for (int sample = 0; sample < SAMPLES; ++sample) {
        signal[sample] -= solver.amplitudes[crossing] * pulses[crossing][sample];
      }
    }
    const double previous = hit.chi2;
    hit.chi2 = dot(signal, signal, SAMPLES);
    if (fabs(hit.chi2 - previous) < 1e-3) break;
  }
  return true;
}

extern "C" __global__ void ecal_multifit(const Conditions* by_detector, const Digi* digis,
                                         Hit* hits, unsigned channels) {
  const unsigned channel = blockIdx.x * blockDim.x + threadIdx.x;
  if (channel >= channels) return;
  const Digi digi = digis[channel];
  const Conditions& conditions = by_detector[digi.detector];

  Hit hit = {};
  int first_saturated = -1;
  for (int sample = SAMPLES - 1; sample >= 0; --sample) {
    if (digi.gain_id(sample) == SATURATED_ID) first_saturated = sample;
    if (digi.gain_id(sample) != GAIN_12_ID) hit.flags = Hit::GAIN_SWITCH;
  }
  if (first_saturated >= 0) {
    hit.flags = Hit::SATURATED;
    hit.amplitudes[IN_TIME] = first_saturated == IN_TIME ? MAX_COUNT * 12 : digi.signal(IN_TIME);
  } else if (hit.flags == Hit::GAIN_SWITCH && digi.detector == BARREL) {
    hit.amplitudes[IN_TIME] = digi.signal(IN_TIME) / conditions.pulses[IN_TIME][IN_TIME];
  } else if (!fit_amplitudes(conditions, digi, hit)) {
    hit.flags |= Hit::FAILED;
    hit.chi2 = nan("");
    for (double& amplitude : hit.amplitudes) amplitude = hit.chi2;
  }
  hits[channel] = hit;
}

struct Estimate {
  double time;
  double error;
};

// A mean that is weighted by inverse variance.
struct Mean {
  double weighted_times = 0;
  double weights = 0;

  __device__ void add(Estimate estimate) {
    weighted_times += estimate.time / square(estimate.error);
    weights += 1 / square(estimate.error);
  }
  __device__ Estimate get() const { return {weighted_times / weights, 1 / sqrt(weights)}; }
};

struct ShapeFit {
  bool is_visible;
  double amplitude;
  double score;
};

struct Pulse {
  const Conditions& conditions;
  Vector values = {};
  Vector errors = {};
  double pedestal_samples = 1;

  __device__ Pulse(const Conditions& of_detector, const Digi& digi) : conditions(of_detector) {
    double pedestal = digi.gain(0) == 0 ? digi.count(0) : digi.pedestals[0];
    if (digi.gain(0) == 0 && digi.gain(1) == 0 &&
        fabs(digi.count(1) - digi.count(0)) < 3 * digi.noise(0)) {
      pedestal = (digi.count(0) + digi.count(1)) / 2;
      pedestal_samples = 2;
    }
    for (int sample = 0; sample < SAMPLES; ++sample) {
      values[sample] = digi.gain(sample) == 0 ? digi.count(sample) - pedestal : digi.signal(sample);
      errors[sample] = digi.noise(sample);
      if (digi.detector == BARREL && sample > 0 && digi.gain(sample) > digi.gain(sample - 1)) {
        values[sample - 1] = 1e-9;
        errors[sample - 1] = 1e9;
      }
    }
  }

  template <typename Shape>
  __device__ ShapeFit fit_amplitude(Shape shape_at) const {
    double overlap = 0, norm = 0, power = 0;
#pragma unroll 1
    for (int sample = 0; sample < SAMPLES; ++sample) {
      const double shape = shape_at(sample) / errors[sample];
      const double value = values[sample] / errors[sample];
      overlap += shape * value, norm += shape * shape, power += value * value;
    }
    const double amplitude = norm > 0 ? overlap / norm : 0;
    return {norm > 0, amplitude, (power - amplitude * overlap) / SAMPLES};
  }

  __device__ ShapeFit fit_shape(double time) const {
    return fit_amplitude([&](int sample) {
      const double x = (sample - time) / (conditions.alpha * conditions.beta);
      return 1 + x > 1e-6 ? exp(conditions.alpha * (log(1 + x) - x)) : 0.0;
    });
  }

  __device__ double time_by_shape(int first, int distance, double ratio) const {
    ratio = fmin(fmax(ratio, 0.001), conditions.ratio_limits[distance]);
    const double growth = exp((distance / conditions.beta - log(ratio)) / conditions.alpha);
    return first + conditions.alpha * conditions.beta - distance / (growth - 1);
  }

  __device__ void add_by_polynomial(int first, double ratio, double error, Mean& fine) const {
    double after_peak = 0, slope = 0;
    for (int power = 7; power >= 0; --power) {
      slope = slope * ratio + after_peak;
      after_peak = after_peak * ratio + conditions.time_polynomial[power];
    }
    if (slope != 0) fine.add({first - after_peak, error * fabs(slope)});
  }

  // The coarse and the fine time, from every usable pair of samples.
  __device__ void estimate_from_ratios(Mean& coarse, Mean& fine) const {
    constexpr int PAIRS = SAMPLES * (SAMPLES - 1) / 2;
    Estimate candidates[PAIRS];
    double scores[PAIRS], best = 0;
    int found = 0;
#pragma unroll 1
    for (int first = 0; first < SAMPLES; ++first) {
#pragma unroll 1
      for (int second = first + 1; second < SAMPLES; ++second) {
        if (values[first] <= 1 || values[second] <= 1) continue;
        const int distance = second - first;
        const double ratio = values[first] / values[second];
        const double noise = square(errors[first]) + square(ratio * errors[second]);
        const double pedestal = square(errors[second] * (ratio - 1)) / pedestal_samples;
        const double error = sqrt(noise + pedestal + square(0.289)) / values[second];
        if (!(error < 1 && 0.001 < ratio && ratio < conditions.ratio_limits[distance])) continue;
        if (distance == 1 && 0.2 <= ratio && ratio <= 1.4) {
          add_by_polynomial(first, ratio, error, fine);
        }

        const double late = time_by_shape(first, distance, ratio - error);
        const double early = time_by_shape(first, distance, ratio + error);
        const Estimate estimate = {(late + early) / 2, fabs(late - early) / 2};
        if (!(estimate.time > 0 && estimate.error > 0)) continue;
        const double score = fit_shape(estimate.time).score;
        if (!(score > 0)) continue;
        if (found == 0 || score < best) best = score;
        candidates[found] = estimate;
        scores[found++] = score;
      }
    }
    for (int at = 0; at < found; ++at) {
      if (scores[at] < best + 1) coarse.add(candidates[at]);
    }
  }

  __device__ Estimate peak_time() const {
    const Estimate no_time = {IN_TIME, -999};
    Mean coarse_mean, fine_mean;
    estimate_from_ratios(coarse_mean, fine_mean);
    if (!(coarse_mean.weights > 0)) return no_time;
    const Estimate coarse = coarse_mean.get();
    const ShapeFit fit = fit_shape(coarse.time);
    if (!fit.is_visible || fit.score > fit_amplitude([](int) { return 1.0; }).score) return no_time;
    if (!(fine_mean.weights > 0)) return coarse;

    int largest = 0;
    for (int sample = 1; sample < SAMPLES; ++sample) {
      if (values[sample] > values[largest]) largest = sample;
    }
    const double trust = fmin(fmax((fit.amplitude / errors[largest] - 5) / 5, 0.0), 1.0);
    const Estimate fine = fine_mean.get();
    return {(1 - trust) * coarse.time + trust * fine.time,
            (1 - trust) * coarse.error + trust * fine.error};
  }
};

// Runs after `ecal_multifit`, whose flags it reads.
extern "C" __global__ void ecal_timing(const Conditions* by_detector, const Digi* digis, Hit* hits,
                                       unsigned channels) {
  const unsigned channel = blockIdx.x * blockDim.x + threadIdx.x;
  if (channel >= channels || (hits[channel].flags & Hit::SATURATED) != 0) return;
  const Conditions& conditions = by_detector[digis[channel].detector];
  const Estimate estimate = Pulse(conditions, digis[channel]).peak_time();
  hits[channel].jitter = estimate.time - IN_TIME;
  hits[channel].jitter_error = hypot(estimate.error, conditions.time_resolution);
}
