/* tests/files/test_own_cell.py runs this on the model that the page's Python saves. */
#include "your-own-cell_1.inc"
