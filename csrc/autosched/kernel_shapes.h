// The sizes that a GPU kernel's work-items and work-groups may have.
#pragma once

#include "autosched/costs.h"

// Nodes of code in a work-item.
enum { SMALL_ITEM = 128, LARGEST_ITEM = 1600 };
enum { MOST_CANDIDATES = 12 };

// What a group has to itself.
typedef enum Teamwork {
    TEAM_TILE,
    TEAM_ROW,   // A whole row, so that it can reduce the row before it goes over it again.
    TEAM_STEPS, // A tile, whose sums it takes a step at a time, sharing each step's producers.
} Teamwork;

typedef struct Shape {
    int lanes, rows;   // Of each work-item.
    int width, height; // Of a group, in work-items.
    Teamwork work;
    bool is_layered; // Each work-item has two of the sweep's layers.
} Shape;

typedef struct Candidate {
    Shape shape;
    double cost; // Beyond that of the first, if nothing is computed inside the kernel.
} Candidate;

// For a stage at the root. Returns how many there are.
int propose_shapes(Planner *planner, Sweep *head, Candidate candidates[MOST_CANDIDATES]);
// For the kernel that copies out a scatter's bins.
Shape tally_shape(const Planner *planner, const Source *scatter);
// How many values of a variable one work-item has.
int copies_in_item(const Sweep *sweep, Shape shape, int v);
// One layer of a work-item's body.
const Trial *measure_item(Planner *planner, Sweep *sweep, Shape shape);
