/* One cell of a wavefront. */
double cell(double above, double left) { return (above + left + 1) / 2; }
