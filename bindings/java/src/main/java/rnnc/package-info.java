/**
 * Runs and trains recurrent networks with librnn_c.
 *
 * <p>A {@link rnnc.Model} is compiled into a {@link rnnc.Plan} for an {@link rnnc.Engine}, and a
 * {@link rnnc.Session} runs the plan. These objects hold native memory. Close them in any order and
 * on any thread: a call that is running ends first, and a later one throws {@link
 * java.lang.IllegalStateException}. One that is never closed is freed after it is collected.
 *
 * <p>An array has exactly the expected number of elements, in row-major order. Of a buffer, the
 * elements from its position to its limit count, and neither moves. It must be direct and in native
 * byte order, or else {@link java.lang.IllegalArgumentException} is thrown. A call that the library
 * refuses changes nothing, and throws {@link rnnc.RnnException}.
 */
package rnnc;
