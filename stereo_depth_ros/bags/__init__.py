"""Reading and writing recordings with rosbags, on a machine with no ROS."""
