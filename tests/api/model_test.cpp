#include <fstream>

#include <gmock/gmock.h>

#include "tests/support/files.hpp"
#include "troupe/troupe.hpp"

namespace troupe {
namespace {

namespace fs = std::filesystem;
using testing::HasSubstr;
using testing::ThrowsMessage;

constexpr size_t kTableBytes = size_t{300} * 300;

class ModelOnDisk : public testing::Test {
 protected:
  // The bias is read at load, and the table stays in the file.
  void write_weights(char bias, char table) const {
    std::ofstream(data_) << bias << std::string(kTableBytes, table);
  }

  void write_weights_under_the_old_time(char bias, char table) const {
    const fs::file_time_type time = fs::last_write_time(data_);
    write_weights(bias, table);
    fs::last_write_time(data_, time);
  }

  Model load() const {
    write_weights(1, 10);
    return Model::load(folder_.write("m.onnxtxt", R"(<ir_version: 9, opset_import: ["" : 18]>
        g (int64 i) => (uint8[300] y)
        <uint8 b = ["location": "w.bin"], uint8[300,300] t = ["location": "w.bin", "offset": "1"]>
        { row = Gather (t, i)  y = Add (row, b) })"));
  }

  int answer_of(const Model& model, const char* cache = "cache") const {
    const Session session(model, {.cache = folder_.path() / cache});
    const Value y = session.run({{"i", Tensor::scalar<int64_t>(299)}})[0];
    return std::get<Tensor>(y).elements<uint8_t>()[0];
  }

  const core::ScratchFolder folder_;
  const fs::path data_ = folder_.path() / "w.bin";
};

TEST_F(ModelOnDisk, NeverJoinsWeightsOfTwoVersionsOfItsFile) {
  const Model model = load();
  write_weights_under_the_old_time(2, 20);
  EXPECT_THAT([&] { answer_of(model); }, ThrowsMessage<Error>(HasSubstr("w.bin has changed")));
  EXPECT_THAT([&] { model.to_bytes(); }, ThrowsMessage<Error>(HasSubstr("w.bin has changed")));
}

TEST_F(ModelOnDisk, GivesLaterSessionsTheWeightsOfTheFirst) {
  const Model model = load();
  EXPECT_EQ(answer_of(model), 11);
  EXPECT_EQ(answer_of(model, "second"), 11);
  write_weights_under_the_old_time(1, 20);
  EXPECT_EQ(answer_of(model), 11);
  EXPECT_THAT([&] { answer_of(model, "third"); }, ThrowsMessage<Error>(HasSubstr("has changed")));
  EXPECT_THAT([&] { model.to_bytes(); }, ThrowsMessage<Error>(HasSubstr("has changed")));
}

TEST_F(ModelOnDisk, MayBeSavedOverItsOwnFileButNotOverItsExternalData) {
  const Model external = load();
  EXPECT_THAT([&] { external.save(data_); }, ThrowsMessage<Error>(HasSubstr("external data of")));
  const fs::path path = folder_.path() / "m.onnx";
  external.save(path);
  const Model whole = Model::load(path);
  whole.save(path);
  EXPECT_EQ(answer_of(whole), 11);
  EXPECT_EQ(answer_of(Model::load(path)), 11);
}

}  // namespace
}  // namespace troupe
