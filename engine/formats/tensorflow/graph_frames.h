/* Finds the loops that a graph writes as frames. Each variable of such a loop is five nodes:
 *
 *     first -> Enter -> Merge -> Switch:0 -> Exit -> last
 *                         ^      Switch:1 -> the body -> NextIteration
 *                         '-----------------------------------'
 *
 * The condition reads the Merges, and reaches each Switch through the frame's one LoopCond. What
 * is the same in every step has only an Enter. A node lies in the innermost frame of its inputs. */
#pragma once

#include "engine/formats/tensorflow/graph_order.h"
#include "engine/model/subgraph.h"

/* The names of its nodes. */
typedef struct {
    const char *enter, *merge, *next;
} LoopVariable;

/* One without variables is what the converter has left of a loop that takes no step. Its nodes run
 * once, as those around it do. */
typedef struct LoopFrame {
    struct LoopFrame *outer;
    int depth;
    const char *condition; /* the name of its LoopCond */
    LIST(LoopVariable) variables;
    Subgraph body; /* for the reader to fill */
} LoopFrame;

typedef enum { FRAME_OTHER, FRAME_MERGE, FRAME_CONDITION, FRAME_SWITCH, FRAME_EXIT } FrameRole;

typedef struct {
    LoopFrame *home;  /* where the node runs, which for an Enter or an Exit is outside its frame */
    LoopFrame *frame; /* that it enters, leaves or lies in */
    FrameRole role;
    int variable; /* of a Merge, a Switch or an Exit */
} FrameMember;

typedef struct {
    LIST(LoopFrame *) frames; /* each before those inside it */
    Table members;
    const char *fault; /* why the frames are not as above. There are then none. */
} LoopFrames;

LoopFrames frames_find(Scope *scope, const SortedNodes *sorted);
const FrameMember *frame_member(const LoopFrames *loops, const cJSON *node);
/* The body that takes the nodes of a frame, or `otherwise` if no loop lies around them. */
Subgraph *frame_body(LoopFrame *frame, Subgraph *otherwise);
