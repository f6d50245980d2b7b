// The input is the body of a chat request.

#include "tests/fuzz/fuzzing.hpp"
#include "text/chat_template.hpp"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace troupe::core;
  static const ChatTemplate kChat(
      {.usual = "{{ messages }}",
       .for_tools = "{{ tools | tojson }}{% for m in messages %}{{ m.content | trim }}"
                    "{% for c in m.tool_calls %}{{ '' + c.function.arguments }}{% endfor %}"
                    "{% endfor %}"},
      {});
  return fuzz(data, size,
              [](const std::shared_ptr<Buffer>& bytes) { kChat.render(bytes->text()); });
}
