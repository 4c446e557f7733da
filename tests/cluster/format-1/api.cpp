#include <henson/data.hpp>

int main() { henson::save("b", henson::load<int>("a")[1]); }
