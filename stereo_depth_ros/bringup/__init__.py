"""What the launch files do. Only actions.py imports ROS's launch system.

`ros2 launch` runs on the system's Python, which may lack all that pip installed. So the modules that a launch file
imports need only NumPy and PyYAML.
"""
