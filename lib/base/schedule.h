/* Seeded yields and holds at the steps of base/testing.h, in builds with WISP_TESTING.
 *
 * WISP_TEST_SCHEDULE=random, or a seed, in the environment turns them on. */
#ifndef WISP_BASE_SCHEDULE_H
#define WISP_BASE_SCHEDULE_H

/* May yield, or sleep for a few milliseconds at most. Keeps errno, and orders no memory access, so
 * it hides no race from TSan. */
void wisp__schedule_step(const char *step);

#endif
