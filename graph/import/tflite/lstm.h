// The operands of TFLite's full LSTM cell, of which each gate has its own.
#pragma once

#include "graph/import/tflite/translation.h"

namespace ocellus::tflite {

enum Gate : std::uint8_t { kInputGate, kForgetGate, kCellGate, kOutputGate };

// The position of an input, or of the first gate's.
constexpr size_t kWeights = 1;
constexpr size_t kRecurrentWeights = 5;
constexpr size_t kPeepholes = 9;  ///< The cell gate has none.
constexpr size_t kBiases = 12;
constexpr size_t kProjection = 16;
constexpr size_t kProjectionBias = 17;
constexpr size_t kHidden = 18;
constexpr size_t kMemory = 19;
constexpr size_t kNormWeights = 20;

/// The position of a gate's peephole weights, if it has any.
inline std::optional<size_t> peephole_of(const Translation& op, Gate gate) {
  const size_t position = kPeepholes + std::min<size_t>(gate, 2);
  if (gate == kCellGate || !op.has_input(position)) return std::nullopt;
  return position;
}

struct CellOptions {
  int activation = kTanh;
  float cell_clip = 0;
  float projection_clip = 0;
  /// The recurrent weights are one row, which multiplies element by element.
  bool is_diagonal = false;
};

/// One step in 8 and 16 bits. It gives the hidden values and the memory that follow. All are as
/// stored.
Names integer_lstm_step(Translation& op, const CellOptions& options, const std::string& x,
                        const std::string& hidden, const std::string& memory);

}  // namespace ocellus::tflite
