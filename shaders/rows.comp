// Work along the rows of a tensor in several phases, as for a softmax or a normalisation. What a
// phase finds out about a row stays in registers for the later ones. TEAM neighbouring invocations
// share a row of VECTORS vectors. PHASES lists the phases, each a FOLD or a SWEEP of these:
//
//   vec4 accumulate(vec4 total, int row, int vector)
//   float combine(float a, float b)
//   void finish(int row, float total)    the row's own arithmetic and stores
//   void compute(int row, int vector)    four elements and their stores

#if TEAM > 1
shared float totals[GROUP_SIZE];

#define JOIN(combine)                                                                              \
    totals[gl_LocalInvocationIndex] = total;                                                       \
    for (int distance = TEAM / 2; distance > 0; distance >>= 1) {                                  \
        barrier();                                                                                 \
        if (member < distance)                                                                     \
            totals[leader + member] = total = combine(total, totals[leader + member + distance]);  \
    }                                                                                              \
    barrier();                                                                                     \
    total = totals[leader];                                                                        \
    barrier();
#else
#define JOIN(combine)
#endif

#define ALONG_ROW(statement)                                                                       \
    vector = member;                                                                               \
    do {                                                                                           \
        statement;                                                                                 \
        vector += TEAM;                                                                            \
    } while (vector < VECTORS);

#define FOLD(accumulate, combine, finish, identity)                                                \
    sums = vec4(identity);                                                                         \
    ALONG_ROW(sums = accumulate(sums, row, vector))                                                \
    total = combine(combine(sums.x, sums.y), combine(sums.z, sums.w));                             \
    JOIN(combine)                                                                                  \
    finish(row, total);

#define SWEEP(compute) ALONG_ROW(compute(row, vector))

void main()
{
    int member = int(gl_LocalInvocationIndex) % TEAM;
    int leader = int(gl_LocalInvocationIndex) - member;
    // Every invocation must reach the barriers, so those past the end repeat the last row.
    int row = min(first_item(1) / TEAM, ROWS - 1), vector;
    if (ROWS == 0)
        return;
    vec4 sums;
    float total;
    PHASES
}
