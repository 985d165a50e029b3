// The module's exports (src/os/emscripten/exports.cpp). rnn_c.h says what each does.

/** A place in the module's memory, or a handle. 0 is C's NULL. */
export type Address = number;
type Status = number;

export interface Exports {
    memory: WebAssembly.Memory;
    _initialize(): void;
    malloc(byteCount: number): Address;
    free(block: Address): void;

    rnn_last_error(): Address;
    rnn_version(): Address;
    rnn_engine_create(kind: number, index: number, engine: Address): Status;
    rnn_model_create(inputSize: number, model: Address): Status;
    rnn_model_add_recurrent(
        model: Address,
        cell: number,
        hiddenSize: number,
        projectionSize: number,
        direction: number,
    ): Status;
    rnn_model_add_dense(model: Address, outputSize: number, activation: number): Status;
    rnn_model_add_activation(model: Address, activation: number): Status;
    rnn_model_add_embedding(model: Address, vocabularySize: number, outputSize: number): Status;
    rnn_model_add_normalization(model: Address, epsilon: number): Status;
    rnn_model_add_scaling(model: Address, activation: number): Status;
    rnn_model_add_residual(model: Address, span: number): Status;
    rnn_model_set_layer_option(
        model: Address,
        layer: number,
        directionIndex: number,
        key: number,
        value: number,
    ): Status;
    rnn_model_get_layer_option(
        model: Address,
        layer: number,
        directionIndex: number,
        key: number,
        value: Address,
    ): Status;
    rnn_model_set_weights(
        model: Address,
        layer: number,
        directionIndex: number,
        role: number,
        convention: number,
        data: Address,
        count: number,
    ): Status;
    rnn_model_get_weights(
        model: Address,
        layer: number,
        directionIndex: number,
        role: number,
        convention: number,
        data: Address,
        count: number,
    ): Status;
    rnn_model_initialize_weights(model: Address, seed: number): Status;
    rnn_model_set_call_flags(model: Address, flags: number): Status;
    rnn_model_query(model: Address, key: number, value: Address): Status;
    rnn_model_query_layer(model: Address, layer: number, key: number, value: Address): Status;
    rnn_model_query_weights(
        model: Address,
        layer: number,
        directionIndex: number,
        role: number,
        key: number,
        value: Address,
    ): Status;
    rnn_model_set_metadata(model: Address, key: Address, value: Address): Status;
    rnn_model_get_metadata(model: Address, key: Address, value: Address): Status;
    rnn_model_get_metadata_key(model: Address, index: number, key: Address): Status;
    rnn_model_load(path: Address, selection: Address, model: Address): Status;
    rnn_model_save(model: Address, path: Address): Status;
    rnn_model_destroy(model: Address): void;
    rnn_model_set_precision(model: Address, precision: number): Status;
    rnn_options_create(options: Address): Status;
    rnn_options_set(options: Address, key: number, value: number): Status;
    rnn_options_destroy(options: Address): void;
    rnn_plan_create(engine: Address, model: Address, options: Address, plan: Address): Status;
    rnn_plan_query(plan: Address, key: number, value: Address): Status;
    rnn_plan_describe(plan: Address): Address;
    rnn_plan_destroy(plan: Address): void;
    rnn_session_create(plan: Address, session: Address): Status;
    rnn_session_reserve(session: Address, maxSteps: number, maxBatch: number): Status;
    rnn_session_reset(session: Address, batch: number): Status;
    rnn_session_query(session: Address, key: number, value: Address): Status;
    rnn_session_destroy(session: Address): void;
    rnn_session_set_state(
        session: Address,
        layer: number,
        which: number,
        data: Address,
        count: number,
    ): Status;
    rnn_session_get_state(
        session: Address,
        layer: number,
        which: number,
        data: Address,
        count: number,
    ): Status;
    rnn_session_set_row_state(
        session: Address,
        layer: number,
        which: number,
        row: number,
        data: Address,
        count: number,
    ): Status;
    rnn_session_get_row_state(
        session: Address,
        layer: number,
        which: number,
        row: number,
        data: Address,
        count: number,
    ): Status;
    rnn_session_reset_row(session: Address, row: number): Status;
    rnn_session_get_saved_bytes(session: Address, row: number, byteCount: Address): Status;
    rnn_session_save_state(
        session: Address,
        row: number,
        bytes: Address,
        byteCount: number,
    ): Status;
    rnn_session_restore_state(
        session: Address,
        row: number,
        bytes: Address,
        byteCount: number,
    ): Status;
    rnn_session_set_lengths(session: Address, lengths: Address, count: number): Status;
    rnn_session_set_attention(session: Address, attention: Address, count: number): Status;
    rnn_execute(
        session: Address,
        steps: number,
        batch: number,
        input: Address,
        inputCount: number,
        output: Address,
        outputCount: number,
        flags: number,
    ): Status;
    rnn_execute_tokens(
        session: Address,
        steps: number,
        batch: number,
        tokens: Address,
        tokenCount: number,
        output: Address,
        outputCount: number,
        flags: number,
    ): Status;
    rnn_session_set_sampling(
        session: Address,
        temperature: number,
        topK: number,
        topP: number,
        seed: number,
    ): Status;
    rnn_generate(
        session: Address,
        prompt: Address,
        promptCount: number,
        stopToken: number,
        tokens: Address,
        tokenCount: number,
        generatedCount: Address,
        flags: number,
    ): Status;
    rnn_beam_search(
        session: Address,
        prompt: Address,
        promptCount: number,
        stopToken: number,
        beamWidth: number,
        lengthPenalty: number,
        tokens: Address,
        tokenCount: number,
        logProbabilities: Address,
        resultCount: number,
        flags: number,
    ): Status;
    rnn_ctc_decode(
        steps: number,
        batch: number,
        classes: number,
        scores: Address,
        scoreCount: number,
        lengths: Address,
        lengthCount: number,
        blank: number,
        beamWidth: number,
        labels: Address,
        labelCount: number,
        logProbabilities: Address,
        logProbabilityCount: number,
        flags: number,
    ): Status;
    rnn_crf_decode(
        steps: number,
        batch: number,
        classes: number,
        scores: Address,
        scoreCount: number,
        lengths: Address,
        lengthCount: number,
        transitions: Address,
        transitionCount: number,
        tags: Address,
        tagCount: number,
        logProbabilities: Address,
        logProbabilityCount: number,
        flags: number,
    ): Status;
    rnn_tensor_create(
        engine: Address,
        type: number,
        shape: Address,
        rank: number,
        tensor: Address,
    ): Status;
    rnn_tensor_query(tensor: Address, key: number, value: Address): Status;
    rnn_tensor_get_shape(tensor: Address, shape: Address, rank: number): Status;
    rnn_tensor_get_data(tensor: Address, data: Address): Status;
    rnn_tensor_copy(source: Address, target: Address): Status;
    rnn_tensor_destroy(tensor: Address): void;
    rnn_model_get_port_count(model: Address, side: number, count: Address): Status;
    rnn_model_get_port_name(model: Address, side: number, index: number, name: Address): Status;
    rnn_model_query_port(
        model: Address,
        side: number,
        index: number,
        key: number,
        value: Address,
    ): Status;
    rnn_model_get_port_shape(
        model: Address,
        side: number,
        index: number,
        shape: Address,
        rank: number,
    ): Status;
    rnn_model_carry(model: Address, output: Address, input: Address): Status;
    rnn_model_set_step_axis(model: Address, input: Address, axis: number): Status;
    rnn_model_set_row_axis(model: Address, input: Address, axis: number): Status;
    rnn_session_bind_input(session: Address, name: Address, tensor: Address): Status;
    rnn_session_bind_output(session: Address, name: Address, tensor: Address): Status;
    rnn_session_set_carried(session: Address, input: Address, value: Address): Status;
    rnn_session_get_carried(session: Address, input: Address, value: Address): Status;
    rnn_session_prepare(session: Address): Status;
    rnn_session_run(session: Address, flags: number): Status;
    rnn_session_copy_output(session: Address, name: Address, tensor: Address): Status;
    rnn_session_query_output(session: Address, name: Address, key: number, value: Address): Status;
    rnn_model_create_graph(model: Address): Status;
    rnn_model_add_port(
        model: Address,
        side: number,
        name: Address,
        type: number,
        shape: Address,
        rank: number,
    ): Status;
    rnn_model_add_constant(model: Address, name: Address, value: Address): Status;
    rnn_model_add_node(
        model: Address,
        operatorName: Address,
        inputs: Address,
        outputs: Address,
        attributes: Address,
    ): Status;
    rnn_model_add_model(
        model: Address,
        part: Address,
        name: Address,
        inputs: Address,
        outputs: Address,
        eachStep: number,
    ): Status;
}
