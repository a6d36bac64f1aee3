"""The programs that ``tools_speed`` compares. Each runs the 40 checks once, in the environment that has its tool."""
