#pragma once

#include <optional>
#include <variant>
#include <vector>

#include "text/jinja/operators.hpp"
#include "text/jinja/value.hpp"

// A parsed template. Names are held as string values, which need no copy to be looked up.
namespace troupe::core::jinja {

struct Statement;
using Body = std::vector<Statement>;

struct Expression {
  // Each with its operands.
  enum class Kind {
    kConstant,
    kVariable,
    kList,         // the elements
    kTuple,        // the elements
    kDict,         // keys and values in turn
    kAttribute,    // the subject
    kItem,         // the subject and the key
    kSlice,        // the subject, start, stop and step
    kCall,         // the function, and then the arguments
    kFilter,       // the subject, and then the arguments
    kTest,         // the subject, and then the arguments
    kKeyword,      // the value of an argument that is passed by name
    kNot,          // one
    kAnd,          // two
    kOr,           // two
    kArithmetic,   // two
    kComparison,   // a chain such as a < b <= c
    kConditional,  // the condition, then the two results
    kCapture,      // none: it gives what its body prints
  };

  Kind kind = Kind::kConstant;
  // The constant, or the name of the variable, attribute, filter, test or keyword.
  Value value;
  std::vector<Expression> operands;
  std::vector<Operator> operators;  // those between the operands
  Body body;
  int depth = 0;
};

struct Output {
  Expression expression;
};

// A target is a variable, an attribute of a namespace, or a tuple of targets.
struct Assignment {
  Expression target;
  Expression expression;
};

struct If {
  struct Branch {
    Expression condition;
    Body body;
  };

  std::vector<Branch> branches;
};

struct For {
  Expression target;
  Expression elements;
  std::optional<Expression> condition;
  Body body;
  Body otherwise;
};

struct Macro {
  Value name;
  std::vector<Value> parameters;
  std::vector<Expression> defaults;  // one for each parameter
  Body body;
};

// How a statement ends. The last two are also statements.
enum class Flow { kOnward, kBreak, kContinue };

struct Statement {
  int line;
  std::variant<Output, Assignment, If, For, Macro, Flow> action;
};

}  // namespace troupe::core::jinja
