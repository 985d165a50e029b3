/* Writes safetensors files in memory, right or wrong, without the library. */
#ifndef TENSOR_FILE_H
#define TENSOR_FILE_H

#include "trial.h"

typedef struct {
    char entries[16384];
    char data[65536];
    size_t data_size;
    const char *type;    /* NULL for F32; values must be exact in it */
    const char *omitted; /* a tensor to leave out */
} TensorFile;

/* columns is 0 for a vector. values may be NULL. */
void put_tensor(TensorFile *file, const char *name, const float *values, int64_t rows,
                int64_t columns);
/* As PyTorch names them. prefix ends in a dot. count is 0 for a module without layers. */
void put_module(TensorFile *file, const char *prefix, const Layer *layers, int count);

rnn_status load_tensors(const TensorFile *file, const char *selection, rnn_model **model);
rnn_status load_raw(const char *header, const char *data, size_t data_size, const char *selection,
                    rnn_model **model);

/* The model must compute what the network does. Destroys the model. */
void check_loaded(const Network *network, rnn_model *model);

#endif
