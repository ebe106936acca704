// Each file of ops adds its declarations to the table.
#pragma once

#include "reference/ops/declare.h"

namespace stridefuzz::ops {

void declare_inputs(Table& table);
void declare_strided(Table& table);
void declare_slicing(Table& table);
void declare_splitting(Table& table);
void declare_reordering(Table& table);
void declare_reshaping(Table& table);
void declare_unit_dims(Table& table);
void declare_reinterpreting(Table& table);
void declare_resizing(Table& table);
void declare_copies(Table& table);
void declare_factories(Table& table);
void declare_writes(Table& table);
void declare_elementwise(Table& table);
void declare_rearranging(Table& table);
void declare_scatters(Table& table);
void declare_gradients(Table& table);
void declare_queries(Table& table);

}  // namespace stridefuzz::ops
