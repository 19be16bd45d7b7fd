# The infrared pair of a RealSense D400. Start the driver with:
#   ros2 launch realsense2_camera rs_launch.py enable_infra1:=true enable_infra2:=true \
#     depth_module.infra_profile:=848x480x30
left_image: /camera/camera/infra1/image_rect_raw
right_image: /camera/camera/infra2/image_rect_raw
left_info: /camera/camera/infra1/camera_info
right_info: /camera/camera/infra2/camera_info
max_depth: 6.0
