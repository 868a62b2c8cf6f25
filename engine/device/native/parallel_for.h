/* Threads that help with one kernel at a time while cores are idle. */
#pragma once

#include <stdbool.h>

typedef struct Team Team;

/* `prepare` runs on each helper as it starts. Returns NULL when out of resources. */
Team *team_create(int helpers, void (*prepare)(void));
void team_destroy(Team *team);

/* Calls work(argument, begin, end) over all the items, on this thread and on up to `helpers`
 * others. If the team is busy, this thread does it all. */
void team_share(Team *team, int helpers, int items, void (*work)(void *, int, int), void *argument);
