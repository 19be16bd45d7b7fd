# The mono pair of an OAK-D, rectified on the device. In depthai_ros_driver 2, set stereo.i_publish_synced_rect_pair to
# true; in 3, stereo.i_left_rect_publish_topic and stereo.i_right_rect_publish_topic. See docs/cameras.md.
left_image: /oak/left/image_rect
right_image: /oak/right/image_rect
left_info: /oak/left/camera_info
right_info: /oak/right/camera_info
max_depth: 10.0
