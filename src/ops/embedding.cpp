// A table with a row for each token id.
#include "ops/operator.hpp"

namespace rnnc {
namespace {

Declaration declare_embedding(const Layer &layer) {
    Declaration own;
    own.add_matrix(Role::embedding_weights, 1, layer.vocabulary_size, layer.unit_count);
    own.weights[Role::embedding_weights].is_table = true;
    return own;
}

View write_embedding(LayerWriter &writer) {
    const View output = writer.add_value({writer.layer.unit_count});
    writer.emit(Gather{.index = Gather::Index::token,
                       .from = writer.inputs.front(),
                       .to = output,
                       .table = writer.directions.front().weights.at(Role::embedding_weights)});
    return output;
}

} // namespace

const Operator embedding_operator{"embedding", LayerKind::embedding, declare_embedding,
                                  write_embedding};

} // namespace rnnc
