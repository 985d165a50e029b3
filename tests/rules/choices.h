/* Turns bytes, from a seed or from libFuzzer, into choices. */
#ifndef CHOICES_H
#define CHOICES_H

#include "support.h"

typedef struct {
    const uint8_t *next, *end;
} Choices;

static inline bool has_choices(const Choices *choices) { return choices->next != choices->end; }
static inline int choose(Choices *choices, int bound) {
    return has_choices(choices) ? *choices->next++ % bound : 0;
}
static inline bool rarely(Choices *choices) { return choose(choices, 16) == 15; }

/* Calls on sessions, right and wrong, whose statuses and numbers must be what the header says. */
void play_session_calls(Choices choices);
/* Calls on a model with wild arguments. Whatever model they leave must plan and run. */
void play_model_calls(Choices choices);

/* How many of those calls gave each status. */
extern int64_t status_counts[RNN_NOT_FINITE + 1];

#endif
