#pragma once

// All of Troupe's C++ interface. Anything in the namespace troupe::core is not part of it.

#include "troupe/builder.hpp"
#include "troupe/chat_template.hpp"
#include "troupe/eager.hpp"
#include "troupe/error.hpp"
#include "troupe/files.hpp"
#include "troupe/find_model.hpp"
#include "troupe/generator.hpp"
#include "troupe/model.hpp"
#include "troupe/session.hpp"
#include "troupe/tokenizer.hpp"
#include "troupe/value.hpp"
