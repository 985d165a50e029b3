/* Short ways to build a graph by hand, and to pass arrays through its ports. */
#ifndef GRAPH_H
#define GRAPH_H

#include "support.h"

typedef struct {
    int64_t rank;
    int64_t sizes[8];
} Shape;
#define SHAPE(...) ((Shape){COUNT(((int64_t[]){__VA_ARGS__})), {__VA_ARGS__}})
#define SCALAR ((Shape){.rank = 0})
#define ANY_SHAPE ((Shape){.rank = -1})
int64_t count_of(Shape shape);

rnn_model *create_graph(void);
void add_input(rnn_model *model, const char *name, int type, Shape shape);
void add_output(rnn_model *model, const char *name, int type, Shape shape);
void add_constant(rnn_model *model, const char *name, int type, const void *data, Shape shape);

/* Dense, around that memory. */
rnn_tensor *wrap_shaped(int type, const void *data, Shape shape);
/* These two destroy their handle at once, since the session must keep it alive. */
void bind_input(rnn_session *session, const char *name, int type, const void *data, Shape shape);
void bind_output(rnn_session *session, const char *name, int type, void *data, Shape shape);

/* The copy of that output must have this type and shape. Returns its elements, which last until
 * the next call. */
const void *copy_of_output(const rnn_session *session, const char *name, int type, Shape shape);

/* These return the library's status. */
rnn_status set_carried(rnn_session *session, const char *name, int type, const void *data,
                       Shape shape);
rnn_status get_carried(const rnn_session *session, const char *name, int type, void *data,
                       Shape shape);

#endif
