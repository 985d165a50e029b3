// The query keys, options and flags of rnn_c.h, without their prefix. A test compares the two.
export const ALL_DIRECTIONS = -1;
export const ALL_ROWS = -1;

export const ENGINE_CPU = 100;

export const CONTINUE = 1;
export const BATCH_FIRST = 2;
export const USE_LENGTHS = 4;
export const LAST_STEP = 8;
export const FINAL_STATE = 16;
export const FLUSH = 256;
export const PROBABILITIES = 512;

export const OPTION_PRECISION = 702;
export const OPTION_FORCE_PRECISION = 705;
export const OPTION_MAX_DELAY = 706;
export const OPTION_FAST_ACTIVATIONS = 708;

export const MODEL_INPUT_SIZE = 1500;
export const MODEL_OUTPUT_SIZE = 1501;
export const MODEL_LAYER_COUNT = 1502;
export const MODEL_VOCABULARY_SIZE = 1503;
export const MODEL_USES_ATTENTION = 1504;
export const MODEL_FORWARD_ONLY = 1505;
export const MODEL_PARAMETER_COUNT = 1506;
export const MODEL_METADATA_COUNT = 1507;
export const MODEL_PRECISION = 1508;
export const MODEL_WEIGHT_BYTES = 1509;
export const MODEL_CALL_FLAGS = 1510;
export const MODEL_NODE_COUNT = 1512;

export const LAYER_KIND = 1400;
export const LAYER_INPUT_SIZE = 1401;
export const LAYER_OUTPUT_SIZE = 1402;
export const LAYER_DIRECTION_COUNT = 1403;
export const LAYER_CELL = 1404;
export const LAYER_DIRECTION = 1405;
export const LAYER_HIDDEN_SIZE = 1406;
export const LAYER_PROJECTION_SIZE = 1407;
export const LAYER_HIDDEN_STATE_SIZE = 1408;
export const LAYER_CELL_STATE_SIZE = 1409;
export const LAYER_SPAN = 1411;

export const WEIGHTS_COUNT = 1800;
export const WEIGHTS_ARE_SET = 1801;

export const PLAN_INPUT_SIZE = 1000;
export const PLAN_OUTPUT_SIZE = 1001;
export const PLAN_VOCABULARY_SIZE = 1004;
export const PLAN_USES_ATTENTION = 1005;
export const PLAN_PRECISION = 1008;
export const PLAN_BYTES = 1009;
export const PLAN_DELAY = 1013;
export const PLAN_STEP_MULTIPLE = 1014;
export const PLAN_OUTPUT_STEPS = 1015;

export const SESSION_BATCH = 1700;
export const SESSION_BYTES = 1701;
export const SESSION_DELAY = 1704;
export const SESSION_STEP_MULTIPLE = 1705;

export const TENSOR_TYPE = 2300;
export const TENSOR_RANK = 2301;
export const TENSOR_COUNT = 2302;

export const PORT_TYPE = 2500;
export const PORT_RANK = 2501;
export const PORT_CARRIED_WITH = 2502;
export const PORT_STEP_AXIS = 2503;
export const PORT_ROW_AXIS = 2504;

export const OUTPUT_STEP_AXIS = 2600;
export const OUTPUT_ROW_AXIS = 2601;
export const OUTPUT_STEPS = 2602;
export const OUTPUT_EXTRA_STEPS = 2603;
