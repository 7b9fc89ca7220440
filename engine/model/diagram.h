/*
 * diagram.h - a model's graphs, as text for drawing programs.
 *
 * Each graph is a box of activities. A transition is an arrow, labelled with its conditions, and a
 * cycle is a dashed arrow back to its ancestor. The text ends with a newline and lives in the
 * arena.
 */
#ifndef HM_DIAGRAM_H
#define HM_DIAGRAM_H

#include "engine/model/model.h"

hm_str hm_model_mermaid(hm_arena *arena, const hm_model *model);
hm_str hm_model_dot(hm_arena *arena, const hm_model *model);

/* An arrow's conditions as plain text; none if it always passes. */
hm_str hm_transition_label(hm_arena *arena, const hm_transition *transition);

#endif
