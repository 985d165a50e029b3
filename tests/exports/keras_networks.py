"""Random Keras models in the shapes that people write, and their export through tf2onnx."""

import random

import numpy as np
import tensorflow as tf
import tf2onnx

VOCABULARY = 23


def is_keras_2(layers):
    return layers.__name__.startswith("tf_keras")


def recurrent_layer(layers, sequences):
    """Of the kinds that tf2onnx makes into recurrent nodes."""
    kind = random.choice([layers.LSTM, layers.GRU]) if is_keras_2(layers) else layers.LSTM
    layer = kind(random.randint(4, 24), return_sequences=sequences)
    if random.random() < 0.6:
        return layer
    return layers.Bidirectional(layer, merge_mode=random.choice(["concat", "concat", "sum"]))


def dense_layer(layers):
    activation = random.choice([None, "relu", "tanh", "sigmoid", "softmax", "elu", "softplus"])
    return layers.Dense(random.randint(4, 12), activation, use_bias=random.random() < 0.8)


def random_model(keras, steps, batch):
    """A size of None stays dynamic."""
    layers = keras.layers
    front = random.choice(["none", "none", "embedding", "dense", "pointwise"])
    shape = (steps,) if front == "embedding" else (steps, random.randint(2, 9))
    x = given = keras.Input(shape, batch_size=batch, name="x")
    if front == "embedding":
        x = layers.Embedding(VOCABULARY, 6)(x)
    elif front == "dense":
        x = dense_layer(layers)(x)
    elif front == "pointwise":
        x = layers.Conv1D(6, 1)(x)
    depth, sequences = random.randint(1, 2), random.random() < 0.5
    for index in range(depth):
        x = recurrent_layer(layers, sequences or index + 1 < depth)(x)
        x = random.choice(
            [
                layers.Dropout(0.5),
                layers.BatchNormalization(),
                layers.LayerNormalization(),
                layers.LayerNormalization(epsilon=1e-6),
            ]
        )(x)
    head = dense_layer(layers)
    if sequences and is_keras_2(layers) and random.random() < 0.5:  # Keras 3 unrolls it
        head = layers.TimeDistributed(head)
    model = keras.Model(given, head(x))
    # Fresh biases are 0 and fresh scales 1, which would hide a mistake in either.
    for weights in model.weights:
        if len(weights.shape) == 1 or "bias" in weights.name:
            weights.assign(weights + np.random.uniform(-0.5, 0.5, weights.shape).astype(np.float32))
    return model


def export(model, path, opset):
    signature = [tf.TensorSpec(model.input_shape, tf.float32, name="x")]
    function = tf.function(lambda x: model(x, training=False), input_signature=signature)
    tf2onnx.convert.from_function(function, signature, opset, output_path=str(path))
