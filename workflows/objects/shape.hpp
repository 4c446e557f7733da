// What both programs know of the objects that pass between them.
#include <stdexcept>
#include <string>

struct Shape {
  virtual ~Shape() = default;
  virtual std::string name() const = 0;
  virtual double area() const = 0;
  // Throws std::domain_error unless the factor is positive.
  virtual void scale(double factor) = 0;
};

struct Round : Shape {
  virtual double radius() const = 0;
};
